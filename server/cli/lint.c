/* `bootgate lint`: the findings that a server would have, offline, with file and line. */
#include "auth/base/printable.h"
#include "cache/clock.h"
#include "cache/decode/finding.h"
#include "cache/decode/inspect.h"
#include "cache/files/manifests.h"
#include "server/command.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INDEX_LIMIT (1024 * MIB)

struct sighting {
    token_id id;
    unsigned line;
    size_t file; /* where its name starts in lint.files */
};

/* Each path is a cluster of its own, as under --tokens, so an ID may come again in another. */
struct lint {
    struct instant now;
    size_t tokens;
    size_t counts[SEVERITY_ERROR + 1];
    struct buffer sightings;
    struct buffer files;
    size_t file;
};

static void print_finding(struct lint *lint, const char *file, token_id id, const struct finding *finding)
{
    char place[PATH_MAX];
    printable_write(place, sizeof place, span_of(file), CONCEAL_TOKENS);
    printf("%s:%u: %s: %s%s%s [%s]\n", place, finding->line, severity_name(finding->severity),
           id ? token_id_format(id).text : "", id ? ": " : "", finding->message, finding->name);
    lint->counts[finding->severity]++;
}

static bool check_secret(void *context, const char *file, const struct secret_object *object,
                         struct problem *problem)
{
    struct lint *lint = context;
    struct record *secret = record_decode(object);
    if (!secret)
        return problem_no_memory(problem);
    lint->tokens++;
    struct finding finding;
    for (size_t cursor = 0; findings_next(secret, lint->now, &cursor, &finding);)
        print_finding(lint, file, token_id_of_secret_name(object_metadata(object->json, "name")), &finding);

    if (strcmp(buffer_text(&lint->files) + lint->file, file) != 0) {
        lint->file = lint->files.size;
        buffer_append(&lint->files, file, strlen(file) + 1);
    }
    if (secret->facts.id != 0)
        buffer_append(&lint->sightings, &(struct sighting){secret->facts.id, secret->line, lint->file},
                      sizeof(struct sighting));
    record_release(secret);
    return (buffer_ok(&lint->files) && buffer_ok(&lint->sightings)) || problem_no_memory(problem);
}

static int compare_sightings(const void *left, const void *right)
{
    const struct sighting *a = left;
    const struct sighting *b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

static void check_duplicates(struct lint *lint)
{
    struct sighting *all = (struct sighting *)lint->sightings.data;
    size_t count = lint->sightings.size / sizeof *all;
    if (count > 1)
        qsort(all, count, sizeof *all, compare_sightings);
    for (size_t i = 1; i < count; i++) {
        if (all[i].id != all[i - 1].id)
            continue;
        struct problem other;
        problem_set(&other, " (also at %s:%u)", lint->files.data + all[i - 1].file, all[i - 1].line);
        struct finding finding = finding_make(FINDING_DUPLICATE_ID, all[i].line, other.text);
        print_finding(lint, lint->files.data + all[i].file, all[i].id, &finding);
    }
}

static void check_path(struct lint *lint, const char *path)
{
    struct problem problem;
    lint->file = 0;
    if (manifests_each_token(NULL, path, check_secret, lint, &problem)) {
        check_duplicates(lint);
    } else {
        puts(problem.text);
        lint->counts[SEVERITY_ERROR]++;
    }
    buffer_free(&lint->sightings);
    buffer_free(&lint->files);
}

static enum outcome run(const struct arguments *arguments, struct problem *problem)
{
    (void)problem;
    struct lint lint = {.now = clock_wall(),
                        .sightings = buffer_with_limit(INDEX_LIMIT),
                        .files = buffer_with_limit(INDEX_LIMIT)};
    for (size_t i = 0; i < arguments->operand_count; i++)
        check_path(&lint, arguments->operands[i]);
    printf("tokens: %zu, errors: %zu, warnings: %zu, notes: %zu\n", lint.tokens, lint.counts[SEVERITY_ERROR],
           lint.counts[SEVERITY_WARNING], lint.counts[SEVERITY_NOTE]);
    return lint.counts[SEVERITY_ERROR] > 0 ? OUTCOME_FAILED : OUTCOME_OK;
}

const struct command lint_command = {"lint",   "PATH...", "Check Secret manifests offline", NULL, 0, 1,
                                     SIZE_MAX, run};
