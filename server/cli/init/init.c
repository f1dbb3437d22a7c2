/* `bootgate init`: a CA, certificates and webhook kubeconfigs, offline. */
#include "auth/base/printable.h"
#include "cache/files/file_set.h"
#include "server/cli/init/plan.h"
#include "server/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OUTPUT_LIMIT (256 * MIB)

enum {
    FLAG_HOST,
    FLAG_PORT,
    FLAG_CLUSTER,
    FLAG_RENEW,
};

static const struct flag flags[] = {
    [FLAG_HOST] = {.name = "host",
                   .value = "HOST",
                   .help = "a name or address that callers use; repeats; the first goes in kubeconfigs",
                   .repeats = true},
    [FLAG_PORT] = {.name = "port", .value = "PORT", .help = "the port in kubeconfigs; default 8443"},
    [FLAG_CLUSTER] = {.name = "cluster",
                      .value = "NAME",
                      .help = "a cluster to write a kubeconfig for; repeats; at first, default `default`",
                      .repeats = true},
    [FLAG_RENEW] = {.name = "renew", .help = "reissue every certificate but the CA's, with new keys"},
};

static bool read_port(const char *text, unsigned *out, struct problem *problem)
{
    uint64_t port;
    if (!span_to_number(span_of(text), UINT16_MAX, &port) || port == 0)
        return problem_set(problem, "expected a number from 1 to 65535");
    *out = (unsigned)port;
    return true;
}

static bool read_flags(const struct arguments *arguments, struct plan *plan, struct problem *problem)
{
    const char *value;
    for (size_t cursor = 0; (value = argument_next(arguments, FLAG_HOST, &cursor));)
        if (!hosts_add(&plan->hosts, span_of(value), problem))
            return argument_blame(arguments, FLAG_HOST, problem);
    for (size_t cursor = 0; (value = argument_next(arguments, FLAG_CLUSTER, &cursor));)
        if (!plan_add_cluster(plan, span_of(value), problem))
            return argument_blame(arguments, FLAG_CLUSTER, problem);
    value = argument(arguments, FLAG_PORT);
    if (value && !read_port(value, &plan->port, problem))
        return argument_blame(arguments, FLAG_PORT, problem);
    plan->renew = argument(arguments, FLAG_RENEW) != NULL;
    return true;
}

/* The path goes into commands for the user to paste, so it must print as it is, and never read as a flag. */
static bool read_path(const char *text, struct path *out, struct problem *problem)
{
    struct span path = span_of(text);
    while (path.size > 1 && span_take_suffix(&path, "/")) {
    }
    if (path.size == 0 || path.size > FOLDER_PATH_LONGEST)
        return problem_set(problem, "DIR must be a path of 1 to %d bytes", FOLDER_PATH_LONGEST);
    *out = path_format("%s%.*s", text[0] == '-' ? "./" : "", (int)path.size, path.data);
    struct path shown;
    printable_write(shown.text, sizeof shown.text, span_of(out->text), CONCEAL_TOKENS);
    return strcmp(shown.text, out->text) == 0 ||
           problem_set(problem, "DIR holds a control character, or what looks like a token");
}

static bool write_and_tell(struct plan *plan, struct problem *problem)
{
    struct buffer written = buffer_with_limit(OUTPUT_LIMIT);
    struct buffer advice = buffer_with_limit(OUTPUT_LIMIT);
    bool ok = plan_carry_out(plan, &written, problem);
    if (written.size > 0)
        printf("Wrote in %s:\n%s", plan->folder.path, buffer_text(&written));
    else if (ok)
        printf("Nothing to add in %s.\n", plan->folder.path);
    if (ok)
        plan_advise(plan, &advice);
    ok = ok && ((buffer_ok(&written) && buffer_ok(&advice)) || problem_no_memory(problem));
    if (ok)
        (void)fputs(buffer_text(&advice), stdout);
    buffer_free(&advice);
    buffer_free(&written);
    return ok;
}

static enum outcome run_plan(const struct arguments *arguments, struct plan *plan, struct path *path,
                             struct problem *problem)
{
    if (!read_path(arguments->operands[0], path, problem) || !read_flags(arguments, plan, problem))
        return OUTCOME_USAGE;
    if (!is_folder(path->text) && plan->renew) {
        problem_set(problem, "%s is not a folder, so there is nothing to renew", path->text);
        return OUTCOME_FAILED;
    }
    if (!is_folder(path->text) && plan->hosts.count == 0) {
        problem_set(problem, "a new folder needs --host: the name or address by which API servers will call");
        return OUTCOME_USAGE;
    }
    bool ok = folder_open(&plan->folder, path->text, problem) && plan_survey(plan, problem) &&
              write_and_tell(plan, problem);
    return ok ? OUTCOME_OK : OUTCOME_FAILED;
}

static enum outcome run(const struct arguments *arguments, struct problem *problem)
{
    struct path path;
    struct plan plan = plan_empty();
    enum outcome outcome = run_plan(arguments, &plan, &path, problem);
    plan_free(&plan);
    return outcome;
}

const struct command init_command = {
    "init", "DIR", "Make certificates and webhook kubeconfigs", flags, COUNT_OF(flags), 1, 1, run};
