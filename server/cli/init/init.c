/* `bootgate init`: a CA, certificates and the files that API servers need, offline. */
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
    FLAG_MOUNT_PATH,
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
    [FLAG_MOUNT_PATH] = {.name = "mount-path",
                         .value = "DIR",
                         .help = "where API servers see clusters/NAME; default " INIT_DEFAULT_MOUNT_PATH},
    [FLAG_RENEW] = {.name = "renew", .help = "reissue every certificate but the CA's, with new keys"},
};

static bool read_port(const char *text, unsigned *out, struct problem *problem)
{
    uint64_t port;
    if (!span_to_number(span_of(text), UINT16_MAX, &port))
        port = 0;
    if (port == 0)
        return problem_set(problem, "expected a number from 1 to 65535");
    *out = (unsigned)port;
    return true;
}

static bool is_plain_in_path(char byte)
{
    return is_letter_or_digit(byte) || span_contains(SPAN("_-./:@"), byte);
}

/* kube-apiserver takes only an absolute path for its admission kubeconfig. The path goes into YAML and into
 * printed flags, so it keeps to characters that are plain in both. */
static bool read_mount_path(const char *text, struct path *out, struct problem *problem)
{
    struct span path = span_of(text);
    if (text[0] != '/' || path.size > FOLDER_PATH_LONGEST || !span_all(path, is_plain_in_path))
        return problem_set(problem, "expected an absolute path of letters, digits and _-./:@");
    while (path.size > 0 && path.data[path.size - 1] == '/')
        path.size--;
    *out = path_format("%.*s", (int)path.size, path.data);
    return true;
}

static bool read_init_flags(const struct arguments *arguments, struct plan *plan, struct problem *problem)
{
    size_t cursor = 0;
    const char *host = argument_next(arguments, FLAG_HOST, &cursor);
    while (host) {
        if (!hosts_add(&plan->hosts, span_of(host), problem))
            return argument_blame(arguments, FLAG_HOST, problem);
        host = argument_next(arguments, FLAG_HOST, &cursor);
    }

    cursor = 0;
    const char *cluster = argument_next(arguments, FLAG_CLUSTER, &cursor);
    while (cluster) {
        if (!plan_add_cluster(plan, span_of(cluster), problem))
            return argument_blame(arguments, FLAG_CLUSTER, problem);
        cluster = argument_next(arguments, FLAG_CLUSTER, &cursor);
    }

    const char *port = argument(arguments, FLAG_PORT);
    if (port) {
        if (!read_port(port, &plan->address.port, problem))
            return argument_blame(arguments, FLAG_PORT, problem);
    }

    const char *mount_path = argument(arguments, FLAG_MOUNT_PATH);
    if (!mount_path)
        mount_path = INIT_DEFAULT_MOUNT_PATH;
    if (!read_mount_path(mount_path, &plan->mount_path, problem))
        return argument_blame(arguments, FLAG_MOUNT_PATH, problem);
    plan->renew = argument(arguments, FLAG_RENEW) != NULL;
    return true;
}

/* The path goes into commands for the user to paste, so it must print as it is, and never read as a flag. */
static bool read_folder_path(const char *text, struct path *out, struct problem *problem)
{
    struct span path = span_of(text);
    while (path.size > 1 && path.data[path.size - 1] == '/')
        path.size--;
    if (path.size == 0 || path.size > FOLDER_PATH_LONGEST)
        return problem_set(problem, "DIR must be a path of 1 to %d bytes", FOLDER_PATH_LONGEST);
    const char *prefix = text[0] == '-' ? "./" : "";
    *out = path_format("%s%.*s", prefix, (int)path.size, path.data);

    struct path shown;
    printable_write(shown.text, sizeof shown.text, span_of(out->text), CONCEAL_TOKENS);
    if (strcmp(shown.text, out->text) != 0)
        return problem_set(problem, "DIR holds a control character, or what looks like a token");
    return true;
}

static bool write_and_list_files(struct plan *plan, struct problem *problem)
{
    struct buffer written = buffer_with_limit(OUTPUT_LIMIT);
    bool ok = plan_write_files(plan, &written, problem);
    /* Files that were written before a failure are listed too. */
    if (written.size > 0)
        printf("Wrote in %s:\n%s", plan->folder.path, buffer_text(&written));
    else if (ok)
        printf("Nothing to add in %s.\n", plan->folder.path);
    if (ok && !buffer_ok(&written))
        ok = problem_no_memory(problem);
    buffer_free(&written);
    return ok;
}

static bool print_next_steps(const struct plan *plan, struct problem *problem)
{
    struct buffer steps = buffer_with_limit(OUTPUT_LIMIT);
    plan_append_next_steps(plan, &steps);
    bool ok = buffer_ok(&steps);
    if (ok)
        (void)fputs(buffer_text(&steps), stdout);
    else
        problem_no_memory(problem);
    buffer_free(&steps);
    return ok;
}

static enum outcome run_init(const struct arguments *arguments, struct problem *problem)
{
    enum outcome outcome = OUTCOME_USAGE;
    struct path path;
    struct plan plan = plan_empty();
    if (!read_folder_path(arguments->operands[0], &path, problem))
        goto out;
    if (!read_init_flags(arguments, &plan, problem))
        goto out;
    bool is_new = !is_folder(path.text);
    if (is_new && !plan.renew && plan.hosts.count == 0) {
        problem_set(problem, "a new folder needs --host: the name or address by which API servers will call");
        goto out;
    }

    outcome = OUTCOME_FAILED;
    if (is_new && plan.renew) {
        problem_set(problem, "%s is not a folder, so there is nothing to renew", path.text);
        goto out;
    }
    if (!folder_open(&plan.folder, path.text, problem))
        goto out;
    if (!plan_read_folder(&plan, problem))
        goto out;
    if (!write_and_list_files(&plan, problem))
        goto out;
    if (!print_next_steps(&plan, problem))
        goto out;
    outcome = OUTCOME_OK;
out:
    plan_free(&plan);
    return outcome;
}

const struct command init_command = {
    .name = "init",
    .operands = "DIR",
    .summary = "Make certificates and webhook kubeconfigs",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .least_operands = 1,
    .most_operands = 1,
    .run = run_init,
};
