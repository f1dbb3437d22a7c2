/* `bootgate lint`: the findings that a server would have, offline, with file and line. */
#include "auth/base/printable.h"
#include "cache/clock.h"
#include "cache/decode/finding.h"
#include "cache/decode/inspect.h"
#include "cache/files/manifests.h"
#include "cache/store/store.h"
#include "server/command.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define INDEX_LIMIT (1024 * MIB)

/* Where a Secret was written. */
struct location {
    size_t file_offset; /* of its file's name in lint.file_names */
    unsigned line;
};

struct lint {
    struct instant now;
    size_t tokens;
    size_t counts[SEVERITY_ERROR + 1];

    /* These are emptied after each path. As under --tokens, each path is a cluster of its own, so two paths
     * may use the same ID. */
    struct store store;
    struct buffer locations;  /* a struct location for each record appended to the store */
    struct buffer file_names; /* each ends with NUL */
    size_t last_file_offset;
};

static void print_finding(struct lint *lint, const char *file, token_id id, const struct finding *finding)
{
    char place[PATH_MAX];
    printable_write(place, sizeof place, span_of(file), CONCEAL_TOKENS);
    printf("%s:%u: %s: ", place, finding->line, severity_name(finding->severity));
    if (id != 0)
        printf("%s: ", token_id_format(id).text);
    printf("%s [%s]\n", finding->message, finding->name);
    lint->counts[finding->severity]++;
}

static bool append_with_location(struct lint *lint, const char *file, struct record *secret,
                                 struct problem *problem)
{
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

static bool lint_secret(void *context, const char *file, const struct secret_object *object,
                        struct problem *problem)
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
        print_finding(lint, file, id_in_name, &finding);

    bool ok = true;
    if (secret->facts.id != 0)
        ok = append_with_location(lint, file, secret, problem);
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

static void lint_path(struct lint *lint, const char *path)
{
    struct problem problem;
    bool ok = manifests_each_token(NULL, path, lint_secret, lint, &problem);
    if (ok)
        ok = store_seal_with_positions(&lint->store, print_duplicate_id, lint, &problem);
    if (!ok) {
        puts(problem.text);
        lint->counts[SEVERITY_ERROR]++;
    }
    store_free(&lint->store);
    buffer_free(&lint->locations);
    buffer_free(&lint->file_names);
    lint->last_file_offset = 0;
}

static enum outcome run_lint(const struct arguments *arguments, struct problem *problem)
{
    (void)problem;
    struct lint lint = {.now = clock_wall(),
                        .locations = buffer_with_limit(INDEX_LIMIT),
                        .file_names = buffer_with_limit(INDEX_LIMIT)};
    for (size_t i = 0; i < arguments->operand_count; i++)
        lint_path(&lint, arguments->operands[i]);
    printf("tokens: %zu, errors: %zu, warnings: %zu, notes: %zu\n", lint.tokens, lint.counts[SEVERITY_ERROR],
           lint.counts[SEVERITY_WARNING], lint.counts[SEVERITY_NOTE]);
    if (lint.counts[SEVERITY_ERROR] > 0)
        return OUTCOME_FAILED;
    return OUTCOME_OK;
}

const struct command lint_command = {"lint",   "PATH...", "Check Secret manifests offline", NULL, 0, 1,
                                     SIZE_MAX, run_lint};
