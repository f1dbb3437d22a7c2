#include "cache/store/token_batch.h"

#include "auth/base/printable.h"
#include "cache/decode/finding.h"
#include "cache/decode/inspect.h"

#include <stdio.h>
#include <stdlib.h>

/* From one list to the next, so that one cluster can't flood the log. */
#define MOST_REPORTS 100U

struct token_batch *token_batch_create(struct cluster *cluster)
{
    struct token_batch *batch = calloc(1, sizeof *batch);
    if (batch)
        batch->cluster = cluster_hold(cluster);
    return batch;
}

void token_batch_free(struct token_batch *batch)
{
    store_free(&batch->store);
    cluster_release(batch->cluster);
    free(batch);
}

static void report_bad_object(struct token_batch *batch, unsigned line, const char *message,
                              struct span namespace, struct span name)
{
    if (batch->cluster->bad_object_reports >= MOST_REPORTS)
        return;
    const char *ending = "";
    if (atomic_fetch_add(&batch->cluster->bad_object_reports, 1) == MOST_REPORTS - 1)
        ending = " (no more are logged until the next list; see `bootgate tokens`)";
    struct problem problem;
    problem_at(&problem, line, "%s%s", message, ending);
    if (batch->file)
        problem_locate(&problem, batch->file);
    observer_notify(batch->cluster->observer, (struct event){.type = EVENT_BAD_OBJECT,
                                                             .is_fault = true,
                                                             .message = problem.text,
                                                             .cluster = batch->cluster->name,
                                                             .kind = "Secret",
                                                             .namespace = excerpt_of(namespace).text,
                                                             .name = excerpt_of(name).text});
}

/* It asks as of the beginning of time, which leaves out expiry: that is how every token ends. */
static bool find_first_error(const struct record *record, struct finding *out)
{
    size_t cursor = 0;
    while (findings_next(record, (struct instant){INT64_MIN}, &cursor, out)) {
        if (out->severity == SEVERITY_ERROR)
            return true;
    }
    return false;
}

static bool has_same_findings_as_stored(struct cluster *cluster, const struct record *record)
{
    struct record *stored = cluster_peek(cluster, record->facts.id);
    if (!stored)
        return false;
    bool same = span_equal(record_packed_findings(stored), record_packed_findings(record));
    record_release(stored);
    return same;
}

static void report_if_newly_bad(struct token_batch *batch, const struct record *record, struct span namespace,
                                struct span name)
{
    struct finding finding;
    if (!find_first_error(record, &finding))
        return;
    if (has_same_findings_as_stored(batch->cluster, record))
        return;
    report_bad_object(batch, finding.line, finding.message, namespace, name);
}

bool token_batch_add(struct token_batch *batch, const struct secret_object *object, struct problem *problem)
{
    struct record *record = record_decode(object);
    if (!record)
        return problem_no_memory(problem);
    report_if_newly_bad(batch, record, secret_object_namespace(object),
                        object_metadata(object->json, "name"));
    if (batch->store.count > 0)
        record_share_text(record, batch->store.entries[batch->store.count - 1].secret);

    /* A record with no ID is one that no lookup could reach. */
    bool ok = true;
    if (record->facts.id != 0)
        ok = store_append(&batch->store, record, problem);
    record_release(record);
    return ok;
}

void token_batch_add_nameless(struct token_batch *batch)
{
    batch->store.incomplete = true;
    report_bad_object(
        batch, 0, "a list item has no name, so a token that is not found is a failure until a list has none",
        SPAN(BOOTSTRAP_SECRET_NAMESPACE), SPAN(""));
}

static void report_duplicate(void *batch, const struct record *record)
{
    char name[sizeof BOOTSTRAP_SECRET_PREFIX + TOKEN_ID_LENGTH];
    (void)snprintf(name, sizeof name, BOOTSTRAP_SECRET_PREFIX "%s", token_id_format(record->facts.id).text);
    report_if_newly_bad(batch, record, SPAN(BOOTSTRAP_SECRET_NAMESPACE), span_of(name));
}

bool token_batch_seal(struct token_batch *batch, struct problem *problem)
{
    batch->file = NULL;
    return store_seal(&batch->store, report_duplicate, batch, problem);
}

void token_batch_apply_list(struct token_batch *batch)
{
    cluster_replace(batch->cluster, &batch->store);
    batch->cluster->bad_object_reports = 0;
}

bool token_batch_apply_event(struct token_batch *batch, struct problem *problem)
{
    if (batch->deleted != 0)
        cluster_delete(batch->cluster, batch->deleted);
    if (batch->store.count == 0)
        return true;
    struct record *record = batch->store.entries[0].secret;
    if (cluster_put(batch->cluster, record, problem))
        return true;
    cluster_lose(batch->cluster, record->facts.id, problem);
    return false;
}
