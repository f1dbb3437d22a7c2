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

/* Returns how many leading words spell the command's name, or 0 if they don't. */
static int count_name_words(const struct command *command, int count, char **words)
{
    int used = 0;
    struct splitter parts = span_split(span_of(command->name), ' ');
    struct span part;
    while (splitter_next(&parts, &part)) {
        if (used == count)
            return 0;
        if (!span_is(part, words[used]))
            return 0;
        used++;
    }
    return used;
}

/* If standard output were closed, a client's socket could take its number and be sent the audit log. So
 * /dev/null takes the place of each standard descriptor that is closed. */
static void occupy_standard_descriptors(void)
{
    for (;;) {
        int descriptor = open("/dev/null", O_RDWR);
        if (descriptor < 0)
            return;
        if (descriptor > STDERR_FILENO) {
            close(descriptor);
            return;
        }
    }
}

static bool prepare_process(struct problem *problem)
{
    occupy_standard_descriptors();

    /* A core dump would hold secrets. The limit alone does not stop one that is piped to a collector. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) != 0)
        return problem_set(problem, "can't turn core dumps off: %m");
    if (prctl(PR_SET_DUMPABLE, 0) != 0)
        return problem_set(problem, "can't turn core dumps off: %m");

    arena_install();
    if (!digest_choose_key())
        return problem_set(problem, "can't start OpenSSL");
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return problem_set(problem, "can't start libcurl");
    return true;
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
    else if (!prepare_process(problem))
        outcome = OUTCOME_FAILED;
    else
        outcome = command->run(&arguments, problem);
    arguments_free(&arguments);
    if (outcome == OUTCOME_USAGE)
        problem_set(problem, "%s (see `bootgate %s --help`)", problem->text, command->name);
    return outcome;
}

static bool is_help_word(struct span word)
{
    return span_is(word, "--help") || span_is(word, "-h") || span_is(word, "help");
}

/* `token` is only the first word of a command, and `token new` is the one command that starts with it. */
static enum outcome explain_token_command(int count, char **words, struct problem *problem)
{
    if (count > 1 && is_help_word(span_of(words[1]))) {
        command_print_help(&token_new_command);
        return OUTCOME_OK;
    }
    problem_set(problem, "expected: bootgate token new; to list tokens, run `bootgate tokens`");
    return OUTCOME_USAGE;
}

static enum outcome dispatch_command(int count, char **words, struct problem *problem)
{
    if (count <= 0) {
        print_overview(stderr);
        return OUTCOME_USAGE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        int used = count_name_words(commands[i], count, words);
        /* The last word of the name stays, because getopt skips the first word. */
        if (used > 0)
            return run_command(commands[i], count - used + 1, words + used - 1, problem);
    }
    struct span word = span_of(words[0]);
    if (span_is(word, "--version") || span_is(word, "version")) {
        puts("bootgate " BOOTGATE_VERSION);
        return OUTCOME_OK;
    }
    if (span_is(word, "token"))
        return explain_token_command(count, words, problem);
    if (is_help_word(word)) {
        print_overview(stdout);
        return OUTCOME_OK;
    }
    print_overview(stderr);
    problem_set(problem, "unknown command \"%s\"", excerpt_of(word).text);
    return OUTCOME_USAGE;
}

static bool flush_standard_output(void)
{
    if (fflush(stdout) != 0)
        return false;
    return !ferror(stdout);
}

int main(int count, char **words)
{
    struct problem problem = {0};
    enum outcome outcome = dispatch_command(count - 1, words + 1, &problem);
    bool flushed = flush_standard_output();
    if (outcome == OUTCOME_OK && !flushed) {
        problem_set(&problem, "can't write to standard output: %m");
        outcome = OUTCOME_FAILED;
    }
    if (outcome != OUTCOME_OK && problem.text[0] != '\0')
        (void)fprintf(stderr, "bootgate: %s\n", problem.text);
    return (int)outcome;
}
