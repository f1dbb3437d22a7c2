#include "cache/store/intake.h"

#include "auth/base/printable.h"
#include "cache/decode/finding.h"
#include "cache/decode/inspect.h"

#include <stdio.h>

enum {
    MOST_REPORTS = 100 /* from one list to the next, so that one cluster can't flood the log */
};

/* Expiry is left out: it is how every token ends. */
static bool first_error(const struct record *secret, struct finding *out)
{
    for (size_t cursor = 0; findings_next(secret, (struct instant){INT64_MIN}, &cursor, out);)
        if (out->severity == SEVERITY_ERROR)
            return true;
    return false;
}

static bool already_reported(struct cluster *cluster, const struct record *secret)
{
    struct record *stored = cluster_peek(cluster, secret->facts.id);
    bool same = stored && span_equal(record_packed_findings(stored), record_packed_findings(secret));
    record_release(stored);
    return same;
}

static void report(struct intake *intake, unsigned line, const char *message, struct span namespace,
                   struct span name)
{
    if (intake->reports >= MOST_REPORTS)
        return;
    struct problem problem;
    problem_at(&problem, line, "%s%s", message,
               ++intake->reports == MOST_REPORTS
                   ? " (no more are logged until the next list; see `bootgate tokens`)"
                   : "");
    if (intake->file)
        problem_locate(&problem, intake->file);
    observer_notify(intake->cluster->observer, (struct event){.type = EVENT_BAD_OBJECT,
                                                              .is_fault = true,
                                                              .message = problem.text,
                                                              .cluster = intake->cluster->name,
                                                              .kind = "Secret",
                                                              .namespace = excerpt_of(namespace).text,
                                                              .name = excerpt_of(name).text});
}

static void report_if_bad(struct intake *intake, const struct record *secret, struct span namespace,
                          struct span name)
{
    struct finding finding;
    if (first_error(secret, &finding) && !already_reported(intake->cluster, secret))
        report(intake, finding.line, finding.message, namespace, name);
}

void intake_add_nameless(struct intake *intake)
{
    intake->store.incomplete = true;
    report(intake, 0,
           "a list item has no name, so a token that is not found is a failure until a list has none",
           SPAN(TOKEN_SECRET_NAMESPACE), SPAN(""));
}

static struct record *inspect(struct intake *intake, const struct secret_object *object,
                              struct problem *problem)
{
    struct record *secret = record_decode(object);
    if (secret)
        report_if_bad(intake, secret, secret_object_namespace(object), object_metadata(object->json, "name"));
    else
        problem_no_memory(problem);
    return secret;
}

bool intake_add(struct intake *intake, const struct secret_object *object, struct problem *problem)
{
    struct record *secret = inspect(intake, object, problem);
    if (secret && intake->store.count > 0)
        record_share_text(secret, intake->store.entries[intake->store.count - 1].secret);
    bool ok = secret && (secret->facts.id == 0 || store_append(&intake->store, secret, problem));
    record_release(secret);
    return ok;
}

static void report_duplicate(void *intake, const struct record *secret)
{
    char name[sizeof TOKEN_SECRET_PREFIX + TOKEN_ID_LENGTH];
    (void)snprintf(name, sizeof name, TOKEN_SECRET_PREFIX "%s", token_id_format(secret->facts.id).text);
    report_if_bad(intake, secret, SPAN(TOKEN_SECRET_NAMESPACE), span_of(name));
}

bool intake_seal(struct intake *intake, struct problem *problem)
{
    intake->file = NULL;
    return store_seal(&intake->store, report_duplicate, intake, problem);
}

void intake_reset(struct intake *intake)
{
    store_free(&intake->store);
    *intake = (struct intake){.cluster = intake->cluster};
}

bool intake_update(struct intake *intake, const struct secret_object *object, struct problem *problem)
{
    struct cluster *cluster = intake->cluster;
    struct record *secret = inspect(intake, object, problem);
    bool ok = secret && (secret->facts.id == 0 || cluster_put(cluster, secret, problem));
    record_release(secret);
    if (!ok)
        cluster_lose(cluster, secret_object_id(object), problem);
    return ok;
}
