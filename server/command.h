/* A command is a table of flags and a function. Parsing, help and usage errors all come from that table. */
#pragma once

#include "auth/base/problem.h"

enum outcome {
    OUTCOME_OK = 0,
    OUTCOME_FAILED = 1,
    OUTCOME_USAGE = 2,
};

struct flag {
    const char *name;  /* without its dashes */
    const char *value; /* what help calls it; NULL for a switch */
    const char *help;
    const char *details; /* lines that help prints below the list of flags, or NULL */
    bool repeats;
    bool value_optional; /* then it is given only as --name=VALUE */
    char letter;         /* a short form, or 0 */
};

/* Flags are known by their index in the command's table. */
struct argument {
    size_t flag;
    const char *value; /* "" for a switch, or where an optional value is left out */
};

struct arguments {
    const struct command *command;
    struct argument *given; /* in order */
    size_t given_count;
    char **operands;
    size_t operand_count;
    bool wants_help;
};

struct command {
    const char *name;     /* one word or two */
    const char *operands; /* for help */
    const char *summary;
    const struct flag *flags;
    size_t flag_count;
    size_t least_operands;
    size_t most_operands;
    /* Unless the outcome is OK, main prints the problem, where the command has set one. */
    enum outcome (*run)(const struct arguments *arguments, struct problem *problem);
};

/* words[0] is the last word of the command's name. The arguments borrow the words. Free the arguments,
 * whatever the result. This uses getopt's global state, so only one thread may call it. */
MUST_CHECK bool arguments_parse(struct arguments *out, const struct command *command, int count, char **words,
                                struct problem *problem);
void arguments_free(struct arguments *arguments);

/* The flag's value, or NULL where it was not given. */
const char *argument(const struct arguments *arguments, size_t flag);

/* Steps through a flag that repeats. *cursor starts at 0. Returns NULL after the last value. */
const char *argument_next(const struct arguments *arguments, size_t flag, size_t *cursor);

/* Puts "--flag: " before the problem, and returns false. */
bool argument_blame(const struct arguments *arguments, size_t flag, struct problem *problem);

void command_print_help(const struct command *command);

extern const struct command serve_command;
extern const struct command init_command;
extern const struct command doctor_command;
extern const struct command token_new_command;
extern const struct command lint_command;
extern const struct command status_command;
extern const struct command tokens_command;
extern const struct command explain_command;
