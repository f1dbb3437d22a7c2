#include "server/command.h"

#include "auth/base/printable.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FLAGS = 32,
    FIRST_FLAG_CODE = 256,
    HELP_COLUMN = 34,
};

struct getopt_tables {
    struct option options[MOST_FLAGS + 2];
    char letters[2 * MOST_FLAGS + 3];
};

/* Returns the number by which getopt_long reports this flag. */
static int getopt_code(const struct command *command, size_t flag)
{
    if (command->flags[flag].letter)
        return command->flags[flag].letter;
    return FIRST_FLAG_CODE + (int)flag;
}

static int getopt_has_arg(const struct flag *flag)
{
    if (flag->value_optional)
        return optional_argument;
    if (flag->value)
        return required_argument;
    return no_argument;
}

static struct getopt_tables getopt_tables_for(const struct command *command)
{
    /* The leading colon turns getopt's own messages off. They would repeat a value, which could be a token.
     */
    struct getopt_tables tables = {.options = {{"help", no_argument, NULL, 'h'}}, .letters = ":h"};
    char *letter = tables.letters + strlen(tables.letters);
    for (size_t i = 0; i < command->flag_count && i < MOST_FLAGS; i++) {
        const struct flag *flag = &command->flags[i];
        tables.options[i + 1] =
            (struct option){flag->name, getopt_has_arg(flag), NULL, getopt_code(command, i)};
        if (!flag->letter)
            continue;
        *letter++ = flag->letter;
        if (flag->value)
            *letter++ = ':';
    }
    return tables;
}

static struct span word_without_value(const char *word)
{
    return (struct span){word, strcspn(word, "=")};
}

static bool explain_getopt_error(int code, const char *word, struct problem *problem)
{
    struct excerpt name = excerpt_of(word_without_value(word));
    if (code == ':')
        return problem_set(problem, "%s needs a value", name.text);
    if (optopt >= FIRST_FLAG_CODE)
        return problem_set(problem, "%s takes no value", name.text);
    if (optopt != 0)
        return problem_set(problem, "unknown flag -%c", optopt);
    return problem_set(problem, "unknown flag %s", name.text);
}

/* Records the flag that getopt_long has just returned. */
static bool arguments_add_flag(struct arguments *arguments, int code, char **words, struct problem *problem)
{
    size_t index = 0;
    while (getopt_code(arguments->command, index) != code)
        index++;
    const struct flag *flag = &arguments->command->flags[index];

    /* The flag is the last word that getopt read, unless that word was the flag's value. */
    const char *word = words[optind - 1];
    if (word == optarg)
        word = words[optind - 2];

    /* getopt accepts any prefix of a name, so kubectl's --token would pass for --tokens. */
    struct span name = word_without_value(word);
    bool is_long = span_take_prefix(&name, "--");
    if (is_long && !span_is(name, flag->name))
        return problem_set(problem, "unknown flag --%s", excerpt_of(name).text);
    if (!flag->repeats && argument(arguments, index))
        return problem_set(problem, "--%s is given twice", flag->name);
    arguments->given[arguments->given_count] = (struct argument){index, optarg ? optarg : ""};
    arguments->given_count++;
    return true;
}

static bool check_operand_count(const struct command *command, size_t count, struct problem *problem)
{
    if (count >= command->least_operands && count <= command->most_operands)
        return true;
    if (command->most_operands == 0)
        return problem_set(problem, "%s takes only flags", command->name);
    return problem_set(problem, "expected: bootgate %s %s", command->name, command->operands);
}

bool arguments_parse(struct arguments *out, const struct command *command, int count, char **words,
                     struct problem *problem)
{
    *out = (struct arguments){.command = command, .given = calloc((size_t)count, sizeof *out->given)};
    if (!out->given)
        return problem_no_memory(problem);
    struct getopt_tables tables = getopt_tables_for(command);
    optind = 0; /* Zero makes getopt start afresh. */
    for (;;) {
        int code = getopt_long(count, words, tables.letters, tables.options, NULL);
        if (code == -1)
            break;
        if (code == 'h') {
            out->wants_help = true;
            return true;
        }
        if (code == '?' || code == ':')
            return explain_getopt_error(code, words[optind - 1], problem);
        if (!arguments_add_flag(out, code, words, problem))
            return false;
    }
    out->operands = words + optind;
    out->operand_count = (size_t)(count - optind);
    return check_operand_count(command, out->operand_count, problem);
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->given);
    *arguments = (struct arguments){0};
}

const char *argument_next(const struct arguments *arguments, size_t flag, size_t *cursor)
{
    while (*cursor < arguments->given_count) {
        const struct argument *given = &arguments->given[*cursor];
        *cursor += 1;
        if (given->flag == flag)
            return given->value;
    }
    return NULL;
}

const char *argument(const struct arguments *arguments, size_t flag)
{
    size_t cursor = 0;
    return argument_next(arguments, flag, &cursor);
}

bool argument_blame(const struct arguments *arguments, size_t flag, struct problem *problem)
{
    return problem_set(problem, "--%s: %s", arguments->command->flags[flag].name, problem->text);
}

static void print_flag_help(const struct flag *flag)
{
    int width = printf("  ");
    if (flag->letter)
        width += printf("-%c, ", flag->letter);
    width += printf("--%s", flag->name);
    if (flag->value_optional)
        width += printf("[=%s]", flag->value);
    else if (flag->value)
        width += printf(" %s", flag->value);
    int padding = width < HELP_COLUMN ? HELP_COLUMN - width : 2;
    printf("%*s%s\n", padding, "", flag->help);
}

void command_print_help(const struct command *command)
{
    printf("Usage: bootgate %s", command->name);
    if (command->operands[0] != '\0')
        printf(" %s", command->operands);
    printf(" [FLAGS]\n\n%s.\n\n", command->summary);
    for (size_t i = 0; i < command->flag_count; i++)
        print_flag_help(&command->flags[i]);
    print_flag_help(&(struct flag){.name = "help", .help = "show this help", .letter = 'h'});
    for (size_t i = 0; i < command->flag_count; i++) {
        if (command->flags[i].details)
            printf("\n%s", command->flags[i].details);
    }
}
