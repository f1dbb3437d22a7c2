/* `bootgate lint`: the findings that a server would have, offline, with file and line. */
#include "auth/base/printable.h"
#include "cache/clock.h"
#include "cache/decode/finding.h"
#include "cache/decode/inspect.h"
#include "cache/decode/policy_decoder.h"
#include "cache/files/manifests.h"
#include "cache/store/cluster.h"
#include "cache/store/store.h"
#include "server/cli/lint/policy_preview.h"
#include "server/command.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define INDEX_LIMIT (1024 * MIB)

enum {
    FLAG_POLICY,
    FLAG_CLUSTER,
};

static const struct flag flags[] = {
    [FLAG_POLICY] = {.name = "policy",
                     .value = "FILE",
                     .help = "check this policy, and show which of the tokens it would refuse",
                     .details = POLICY_FORMAT_HELP},
    [FLAG_CLUSTER] = {.name = "cluster",
                      .value = "NAME",
                      .help = "the cluster that the tokens are for; by default every rule is tried"},
};

/* Where a Secret was written. */
struct location {
    size_t file_offset; /* of its file's name in lint.file_names */
    unsigned line;
};

struct lint {
    struct instant now;
    size_t tokens;
    size_t counts[SEVERITY_ERROR + 1];

    const char *file; /* the one being read, as it is shown */

    const char *cluster;   /* NULL if none was named */
    struct policy *policy; /* NULL unless one was given and has no mistake */
    struct policy_preview preview;

    /* These are emptied after each file operand and each folder. As under --tokens, each of those is a
     * cluster of its own, so two may use the same ID. */
    struct store store;
    struct buffer locations;  /* a struct location for each record appended to the store */
    struct buffer file_names; /* each ends with NUL */
    size_t last_file_offset;
};

static void print_finding(struct lint *lint, const char *file, token_id id, const struct finding *finding)
{
    char place[PATH_MAX];
    printable_write(place, sizeof place, span_of(file), CONCEAL_TOKENS);
    printf("%s", place);
    if (finding->line > 0)
        printf(":%u", finding->line);
    printf(": %s: ", severity_name(finding->severity));
    if (id != 0)
        printf("%s: ", token_id_format(id).text);
    printf("%s [%s]\n", finding->message, finding->name);
    lint->counts[finding->severity]++;
}

static void print_path_finding(struct lint *lint, const char *path, enum finding_code code,
                               const char *detail)
{
    struct finding finding = finding_make(code, 0, detail);
    print_finding(lint, path, 0, &finding);
}

static void print_read_failure(struct lint *lint, const char *path, struct problem *problem)
{
    problem_locate(problem, path);
    puts(problem->text);
    lint->counts[SEVERITY_ERROR]++;
}

static bool append_with_location(struct lint *lint, struct record *secret, struct problem *problem)
{
    const char *file = lint->file;
    if (strcmp(buffer_text(&lint->file_names) + lint->last_file_offset, file) != 0) {
        lint->last_file_offset = lint->file_names.size;
        buffer_append(&lint->file_names, file, strlen(file) + 1);
    }
    struct location location = {lint->last_file_offset, secret->line};
    buffer_append(&lint->locations, &location, sizeof location);
    if (!buffer_ok(&lint->file_names) || !buffer_ok(&lint->locations))
        return problem_no_memory(problem);
    return store_append(&lint->store, secret, problem);
}

static bool lint_secret(void *context, const struct secret_object *object, struct problem *problem)
{
    struct lint *lint = context;
    struct record *secret = record_decode(object);
    if (!secret)
        return problem_no_memory(problem);
    lint->tokens++;

    token_id id_in_name = token_id_of_secret_name(object_metadata(object->json, "name"));
    struct finding finding;
    size_t cursor = 0;
    while (findings_next(secret, lint->now, &cursor, &finding))
        print_finding(lint, lint->file, id_in_name, &finding);

    /* A server has no such finding, since under --tokens no namespace means kube-system. */
    if (secret->facts.readable && object_metadata(object->json, "namespace").size == 0) {
        finding =
            finding_make(FINDING_NO_NAMESPACE, document_line(object->document, object->json, "metadata"), "");
        print_finding(lint, lint->file, id_in_name, &finding);
    }
    if (lint->policy) {
        if (policy_preview_find_refusal(&lint->preview, secret, lint->now, &finding))
            print_finding(lint, lint->file, id_in_name, &finding);
    }

    bool ok = true;
    if (secret->facts.id != 0)
        ok = append_with_location(lint, secret, problem);
    record_release(secret);
    return ok;
}

static void print_duplicate_id(void *context, token_id id, size_t earlier, size_t later)
{
    struct lint *lint = context;
    const struct location *locations = (const struct location *)lint->locations.data;
    const char *names = lint->file_names.data;
    struct problem detail; /* used only to make the file's name printable */
    problem_set(&detail, " (also at %s:%u)", names + locations[earlier].file_offset, locations[earlier].line);
    struct finding finding = finding_make(FINDING_DUPLICATE_ID, locations[later].line, detail.text);
    print_finding(lint, names + locations[later].file_offset, id, &finding);
}

static void finish_cluster(struct lint *lint, const char *path)
{
    struct problem problem;
    if (!store_seal_with_positions(&lint->store, print_duplicate_id, lint, &problem))
        print_read_failure(lint, path, &problem);
    store_free(&lint->store);
    buffer_free(&lint->locations);
    buffer_free(&lint->file_names);
    lint->last_file_offset = 0;
}

static bool is_standard_input(const char *path)
{
    return span_is(span_of(path), "-");
}

static bool read_standard_input(struct buffer *out, struct problem *problem)
{
    char piece[16 * KIB];
    ssize_t size;
    do {
        size = read(STDIN_FILENO, piece, sizeof piece);
        if (size > 0)
            buffer_append(out, piece, (size_t)size);
    } while (size > 0 && buffer_ok(out));
    explicit_bzero(piece, sizeof piece);

    if (size < 0)
        return problem_set(problem, "%m");
    if (out->fault == BUFFER_FULL)
        return problem_too_large(problem, "the input is over the limit of %zu MiB", out->limit / MIB);
    if (!buffer_ok(out))
        return problem_no_memory(problem);
    if (out->size == 0)
        return problem_set(problem, "the input is empty");
    return true;
}

/* Sets lint->file, and prints any failure. */
static bool read_lint_input(struct lint *lint, const char *path, struct buffer *out)
{
    struct problem problem;
    bool ok;
    if (is_standard_input(path)) {
        lint->file = "<stdin>";
        ok = read_standard_input(out, &problem);
    } else {
        lint->file = path;
        ok = file_read_unnamed(NULL, path, out, &problem);
    }
    if (!ok)
        print_read_failure(lint, lint->file, &problem);
    return ok;
}

/* This goes by words, so that it also knows a policy that can't be parsed. */
static bool looks_like_policy(const char *text)
{
    if (strstr(text, "apiVersion"))
        return false;
    return strstr(text, "rules") || strstr(text, "clusters");
}

enum file_origin {
    FILE_NAMED,
    FILE_IN_FOLDER, /* which may hold other programs' files too */
};

static void point_to_policy_flag(struct lint *lint, struct span text, enum file_origin origin)
{
    struct finding finding = finding_make(FINDING_POLICY_AS_MANIFEST, 0, "");
    struct policy *policy = policy_parse(text, &(struct problem){0});
    if (!policy && origin == FILE_NAMED) {
        finding = finding_make(FINDING_POLICY_AS_MANIFEST, 0, " with a mistake");
        finding.severity = SEVERITY_ERROR;
    }
    policy_free(policy);
    print_finding(lint, lint->file, 0, &finding);
}

static void lint_file(struct lint *lint, const char *path, enum file_origin origin)
{
    size_t tokens_before = lint->tokens;
    struct buffer text = buffer_with_limit(MANIFEST_LIMIT);
    struct problem problem;
    if (!read_lint_input(lint, path, &text))
        goto out;
    if (!manifest_each_token(buffer_span(&text), lint_secret, lint, &problem))
        print_read_failure(lint, lint->file, &problem);
    if (lint->tokens == tokens_before && looks_like_policy(buffer_text(&text)))
        point_to_policy_flag(lint, buffer_span(&text), origin);
out:
    buffer_free(&text);
}

static bool lint_folder_entry(void *lint, const char *path, const char *name, struct problem *problem)
{
    (void)problem;
    if (has_manifest_extension(name))
        lint_file(lint, path, FILE_IN_FOLDER);
    return true;
}

/* Reads the files that --tokens would read in this folder. */
static void lint_folder(struct lint *lint, const FTSENT *folder)
{
    size_t tokens_before = lint->tokens;
    struct problem problem;
    if (!folder_each(NULL, folder->fts_path, lint_folder_entry, lint, &problem)) {
        puts(problem.text);
        lint->counts[SEVERITY_ERROR]++;
    }
    finish_cluster(lint, folder->fts_path);
    if (folder->fts_level > FTS_ROOTLEVEL && lint->tokens > tokens_before)
        print_path_finding(lint, folder->fts_path, FINDING_SUBFOLDER, "");
}

static void print_walk_failure(struct lint *lint, const char *path, int error)
{
    struct problem problem;
    errno = error;
    problem_set(&problem, "%m");
    print_read_failure(lint, path, &problem);
}

static int compare_entry_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links to folders are not followed, since a few of them can make a tree endless. */
static void lint_tree(struct lint *lint, char *path)
{
    FTS *tree =
        fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entry_names);
    if (!tree) {
        print_walk_failure(lint, path, errno);
        return;
    }
    for (FTSENT *entry = fts_read(tree); entry; entry = fts_read(tree)) {
        if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.')
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_D)
            lint_folder(lint, entry);
        else if (entry->fts_info == FTS_SL && is_folder(entry->fts_path))
            print_path_finding(lint, entry->fts_path, FINDING_LINKED_FOLDER, "");
        else if (entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            print_walk_failure(lint, entry->fts_path, entry->fts_errno);
    }
    /* At the true end, fts_read sets errno to zero. */
    if (errno != 0)
        print_walk_failure(lint, path, errno);
    fts_close(tree);
}

static void lint_path(struct lint *lint, char *path)
{
    size_t tokens_before = lint->tokens;
    size_t errors_before = lint->counts[SEVERITY_ERROR];
    const char *shown = path;
    if (is_standard_input(path) || !is_folder(path)) {
        lint_file(lint, path, FILE_NAMED);
        shown = lint->file;
        finish_cluster(lint, shown);
    } else {
        lint_tree(lint, path);
    }
    if (lint->tokens == tokens_before && lint->counts[SEVERITY_ERROR] == errors_before)
        print_path_finding(lint, shown, FINDING_NO_TOKEN, "");
}

static void print_policy_mistake(void *context, const struct problem *mistake)
{
    struct lint *lint = context;
    struct finding finding = finding_make(FINDING_BAD_POLICY, mistake->line, mistake->text);
    print_finding(lint, lint->file, 0, &finding);
}

/* False only when memory has run out. */
static bool lint_policy(struct lint *lint, const char *path)
{
    struct buffer text = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    if (read_lint_input(lint, path, &text))
        lint->policy = policy_parse_reporting(buffer_span(&text), print_policy_mistake, lint);
    buffer_free(&text);
    if (!lint->policy)
        return true;
    if (!policy_preview_init(&lint->preview, lint->policy, lint->cluster))
        return false;
    if (lint->cluster && lint->preview.step_count == 0)
        print_path_finding(lint, lint->file, FINDING_NO_RULE, excerpt_of(span_of(lint->cluster)).text);
    return true;
}

static bool check_lint_arguments(const struct arguments *arguments, struct problem *problem)
{
    const char *policy = argument(arguments, FLAG_POLICY);
    const char *cluster = argument(arguments, FLAG_CLUSTER);
    if (!policy && arguments->operand_count == 0)
        return problem_set(problem,
                           "expected: bootgate lint PATH..., or bootgate lint --policy FILE [PATH...]");
    if (cluster && !policy)
        return problem_set(problem, "--cluster needs --policy");
    if (cluster && !cluster_name_valid(span_of(cluster)))
        return problem_set(problem, "--cluster: expected one cluster's name, such as prod:east");

    size_t readers = is_standard_input(policy);
    for (size_t i = 0; i < arguments->operand_count; i++)
        readers += is_standard_input(arguments->operands[i]);
    if (readers > 1)
        return problem_set(problem, "- is given twice, and standard input can be read only once");
    return true;
}

static enum outcome run_lint(const struct arguments *arguments, struct problem *problem)
{
    if (!check_lint_arguments(arguments, problem))
        return OUTCOME_USAGE;

    enum outcome outcome = OUTCOME_FAILED;
    struct lint lint = {.now = clock_wall(),
                        .cluster = argument(arguments, FLAG_CLUSTER),
                        .locations = buffer_with_limit(INDEX_LIMIT),
                        .file_names = buffer_with_limit(INDEX_LIMIT)};
    const char *policy = argument(arguments, FLAG_POLICY);
    if (policy) {
        if (!lint_policy(&lint, policy)) {
            problem_no_memory(problem);
            goto out;
        }
    }
    for (size_t i = 0; i < arguments->operand_count; i++)
        lint_path(&lint, arguments->operands[i]);

    if (lint.policy)
        printf("rules: %zu, ", lint.policy->count);
    printf("tokens: %zu, errors: %zu, warnings: %zu, notes: %zu\n", lint.tokens, lint.counts[SEVERITY_ERROR],
           lint.counts[SEVERITY_WARNING], lint.counts[SEVERITY_NOTE]);
    if (lint.counts[SEVERITY_ERROR] == 0)
        outcome = OUTCOME_OK;
out:
    policy_preview_free(&lint.preview);
    policy_free(lint.policy);
    return outcome;
}

const struct command lint_command = {
    .name = "lint",
    .operands = "[PATH...]",
    .summary = "Check Secret manifests or a policy offline; - is standard input",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .most_operands = SIZE_MAX,
    .run = run_lint,
};
