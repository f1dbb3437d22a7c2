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

static int code_of(const struct command *command, size_t flag)
{
    return command->flags[flag].letter ? command->flags[flag].letter : FIRST_FLAG_CODE + (int)flag;
}

static struct getopt_tables tables_for(const struct command *command)
{
    struct getopt_tables tables = {.options = {{"help", no_argument, NULL, 'h'}}, .letters = ":h"};
    char *letter = tables.letters + 2;
    for (size_t i = 0; i < command->flag_count && i < MOST_FLAGS; i++) {
        const struct flag *flag = &command->flags[i];
        int takes = flag->value_optional ? optional_argument : flag->value ? required_argument : no_argument;
        tables.options[i + 1] = (struct option){flag->name, takes, NULL, code_of(command, i)};
        if (flag->letter)
            *letter++ = flag->letter;
        if (flag->letter && flag->value)
            *letter++ = ':';
    }
    return tables;
}

/* getopt's own messages would repeat a flag's value, which could be a token. */
static bool refuse_word(int code, const char *word, struct problem *problem)
{
    struct span name = {word, strcspn(word, "=")};
    if (code == ':')
        return problem_set(problem, "%s needs a value", excerpt_of(name).text);
    if (optopt >= FIRST_FLAG_CODE)
        return problem_set(problem, "%s takes no value", excerpt_of(name).text);
    return optopt ? problem_set(problem, "unknown flag -%c", optopt)
                  : problem_set(problem, "unknown flag %s", excerpt_of(name).text);
}

static bool take_flag(struct arguments *arguments, int code, const char *word, struct problem *problem)
{
    size_t index = 0;
    while (code_of(arguments->command, index) != code)
        index++;
    const struct flag *flag = &arguments->command->flags[index];
    /* getopt takes any prefix, so kubectl's --token would pass for --tokens. */
    struct span name = {word, strcspn(word, "=")};
    if (span_take_prefix(&name, "--") && !span_is(name, flag->name))
        return problem_set(problem, "unknown flag --%s", excerpt_of(name).text);
    if (!flag->repeats && argument(arguments, index))
        return problem_set(problem, "--%s is given twice", flag->name);
    arguments->given[arguments->given_count++] = (struct argument){index, optarg ? optarg : ""};
    return true;
}

bool arguments_parse(struct arguments *out, const struct command *command, int count, char **words,
                     struct problem *problem)
{
    *out = (struct arguments){.command = command, .given = calloc((size_t)count, sizeof *out->given)};
    if (!out->given)
        return problem_no_memory(problem);
    struct getopt_tables tables = tables_for(command);
    optind = 0;
    for (int code; (code = getopt_long(count, words, tables.letters, tables.options, NULL)) != -1;) {
        if (code == 'h') {
            out->wants_help = true;
            return true;
        }
        if (code == '?' || code == ':')
            return refuse_word(code, words[optind - 1], problem);
        if (!take_flag(out, code, words[optind - 1 - (optarg == words[optind - 1])], problem))
            return false;
    }
    out->operands = words + optind;
    out->operand_count = (size_t)(count - optind);
    if (out->operand_count >= command->least_operands && out->operand_count <= command->most_operands)
        return true;
    return command->most_operands == 0
               ? problem_set(problem, "%s takes only flags", command->name)
               : problem_set(problem, "expected: bootgate %s %s", command->name, command->operands);
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->given);
    *arguments = (struct arguments){0};
}

const char *argument_next(const struct arguments *arguments, size_t flag, size_t *cursor)
{
    while (*cursor < arguments->given_count) {
        const struct argument *given = &arguments->given[(*cursor)++];
        if (given->flag == flag)
            return given->value;
    }
    return NULL;
}

const char *argument(const struct arguments *arguments, size_t flag)
{
    return argument_next(arguments, flag, &(size_t){0});
}

bool argument_blame(const struct arguments *arguments, size_t flag, struct problem *problem)
{
    return problem_set(problem, "--%s: %s", arguments->command->flags[flag].name, problem->text);
}

static void print_flag(const struct flag *flag)
{
    int width = flag->letter ? printf("  -%c, --%s", flag->letter, flag->name) : printf("  --%s", flag->name);
    if (flag->value)
        width += printf(flag->value_optional ? "[=%s]" : " %s", flag->value);
    printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 2, "", flag->help);
}

void command_print_help(const struct command *command)
{
    printf("Usage: bootgate %s%s%s [FLAGS]\n\n%s.\n\n", command->name, command->operands[0] ? " " : "",
           command->operands, command->summary);
    for (size_t i = 0; i < command->flag_count; i++)
        print_flag(&command->flags[i]);
    print_flag(&(struct flag){.name = "help", .help = "show this help", .letter = 'h'});
}
