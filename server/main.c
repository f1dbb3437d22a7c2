#include "auth/base/printable.h"
#include "auth/digest.h"
#include "cache/decode/arena.h"
#include "server/command.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &serve_command, &init_command,   &doctor_command, &token_new_command,
    &lint_command,  &status_command, &tokens_command, &explain_command,
};

static void print_overview(FILE *out)
{
    (void)fputs("Usage: bootgate COMMAND [FLAGS]\n\nA Kubernetes bootstrap-token authentication webhook.\n\n",
                out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        (void)fprintf(out, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\nRun `bootgate COMMAND --help` for its flags, or `bootgate --version`.\n", out);
}

/* How many of the words spell the command's name; 0 if they don't. */
static int words_naming(const struct command *command, int count, char **words)
{
    int used = 0;
    struct span part;
    for (struct splitter parts = span_split(span_of(command->name), ' '); splitter_next(&parts, &part);
         used++)
        if (used == count || !span_is(part, words[used]))
            return 0;
    return used;
}

static bool prepare_process(struct problem *problem)
{
    /* Were standard output closed, a caller's socket could take its number, and be sent the audit log. */
    int spare;
    while ((spare = open("/dev/null", O_RDWR)) >= 0 && spare <= STDERR_FILENO) {
    }
    if (spare >= 0)
        close(spare);
    /* The limit alone does not stop a core that is piped to a collector. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0)
        return problem_set(problem, "can't turn core dumps off: %m");
    arena_install();
    return (digest_choose_key() && curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) ||
           problem_set(problem, "can't start OpenSSL and libcurl");
}

static enum outcome run_command(const struct command *command, int count, char **words,
                                struct problem *problem)
{
    struct arguments arguments;
    enum outcome outcome = OUTCOME_OK;
    if (!arguments_parse(&arguments, command, count, words, problem))
        outcome = OUTCOME_USAGE;
    else if (arguments.wants_help)
        command_print_help(command);
    else
        outcome = prepare_process(problem) ? command->run(&arguments, problem) : OUTCOME_FAILED;
    arguments_free(&arguments);
    if (outcome == OUTCOME_USAGE)
        problem_set(problem, "%s (see `bootgate %s --help`)", problem->text, command->name);
    return outcome;
}

static enum outcome dispatch(int count, char **words, struct problem *problem)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        int used = words_naming(commands[i], count, words);
        if (used > 0)
            return run_command(commands[i], count - used + 1, words + used - 1, problem);
    }
    struct span word = span_of(count > 0 ? words[0] : NULL);
    if (span_is(word, "--version") || span_is(word, "version")) {
        puts("bootgate " BOOTGATE_VERSION);
        return OUTCOME_OK;
    }
    bool wants_help = span_is(word, "--help") || span_is(word, "-h") || span_is(word, "help");
    print_overview(wants_help ? stdout : stderr);
    if (!wants_help && count > 0)
        problem_set(problem, "unknown command \"%s\"", excerpt_of(word).text);
    return wants_help ? OUTCOME_OK : OUTCOME_USAGE;
}

int main(int count, char **words)
{
    struct problem problem = {0};
    enum outcome outcome = dispatch(count - 1, words + 1, &problem);
    if ((fflush(stdout) != 0 || ferror(stdout)) && outcome == OUTCOME_OK) {
        problem_set(&problem, "can't write to standard output: %m");
        outcome = OUTCOME_FAILED;
    }
    if (outcome != OUTCOME_OK && problem.text[0] != '\0')
        (void)fprintf(stderr, "bootgate: %s\n", problem.text);
    return (int)outcome;
}
