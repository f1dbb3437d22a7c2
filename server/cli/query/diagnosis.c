#include "server/cli/query/diagnosis.h"

#include "auth/base/printable.h"
#include "cache/clock.h"
#include "server/cli/query/causes.h"
#include "server/cli/query/merge.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* A join that failed longer ago than this is probably not the one being asked about. */
#define RECENT_FOR (30 * MINUTE)
enum {
    MOST_LOOKUPS = 32, /* of expired tokens' findings, on each replica */
    MOST_IDS_SHOWN = 5,
    MOST_DETAILS_SHOWN = 3,
};

/* The evidence for one cause. Every function here that adds to it returns false when memory runs out. */
struct evidence {
    size_t rank;
    enum suspicion suspicion;
    bool found;
    bool holds_now; /* It is a state, and so it does not grow old. */
    json_int_t reviews;
    struct instant last_review;
    struct instant last_deletion;
    json_t *ids;     /* from each token's ID to the time of its last event, in microseconds */
    json_t *details; /* its keys are lines of text */
};

struct diagnosis {
    const char *cluster;
    struct evidence *evidence; /* for each cause, by rank */
    json_t *summaries;         /* of each replica that answered */
    json_t *reviews;           /* the activity of all replicas, less deletions and dry runs */
    json_t *exact_causes;      /* from a token's ID to {"rank", "deleted"}, where a reason says less */
    size_t tokens_checked;
    bool more_tokens;
};

static struct evidence *evidence_for(struct diagnosis *diagnosis, struct span cause)
{
    return &diagnosis->evidence[cause_rank(cause)];
}

static struct evidence *note_state(struct diagnosis *diagnosis, struct span cause)
{
    struct evidence *evidence = evidence_for(diagnosis, cause);
    evidence->found = true;
    evidence->holds_now = true;
    return evidence;
}

static bool note_detail(struct evidence *evidence, const char *text)
{
    if (json_object_size(evidence->details) == MOST_DETAILS_SHOWN)
        return true;
    /* A line that was cut may end inside a character. */
    struct printable_text line;
    printable_write(line.text, sizeof line.text, span_of(text), CONCEAL_TOKENS);
    return json_object_set_new(evidence->details, line.text, json_true()) == 0;
}

/* The item is an event or a token's report. */
static bool note_id(struct evidence *evidence, const json_t *item, struct instant time)
{
    evidence->found = true;
    struct span id = json_text(item, "id");
    if (token_id_parse(id) == 0)
        return true;
    json_int_t latest = MAX(time.micros, json_integer_value(json_object_get(evidence->ids, id.data)));
    return json_object_set_new(evidence->ids, id.data, json_integer(latest)) == 0;
}

static bool note_finding(struct evidence *evidence, const json_t *token)
{
    const char *code = cause_at(evidence->rank).finding;
    if (!code || !token_finding(token, code))
        return true;
    struct printable_text line;
    (void)snprintf(line.text, sizeof line.text, "%.6s: %.1000s", printable_member(token, "id").text,
                   printable_member(token_finding(token, code), "message").text);
    return note_detail(evidence, line.text);
}

static bool set_exact_cause(struct diagnosis *diagnosis, const json_t *item, const struct evidence *evidence,
                            struct instant deleted)
{
    json_t *cause =
        json_pack("{sI sI}", "rank", (json_int_t)evidence->rank, "deleted", (json_int_t)deleted.micros);
    return json_object_set_new(diagnosis->exact_causes, json_text(item, "id").data, cause) == 0;
}

static struct span deletion_cause(const json_t *event)
{
    struct span reason = json_text(event, "reason");
    if (span_is(reason, "expired"))
        return SPAN("expired-and-deleted");
    if (span_is(reason, "bad-expiration"))
        return reason;
    return SPAN("deleted");
}

static bool weigh_deletion(struct diagnosis *diagnosis, struct replica *replica, const json_t *event,
                           size_t *lookups)
{
    token_id id = token_id_parse(json_text(event, "id"));
    if (id == 0)
        return true;
    /* Every replica sees the same deletion. */
    if (json_member(diagnosis->exact_causes, token_id_format(id).text))
        return true;

    /* Only a token's findings tell one that was born expired from one that ran out. */
    struct span cause = deletion_cause(event);
    const json_t *token = NULL;
    if (!span_is(cause, "deleted") && *lookups < MOST_LOOKUPS) {
        *lookups += 1;
        token = replica_request(replica, token_path(diagnosis->cluster, id, "").text, NULL);
    }
    if (span_is(token_cause(token), "born-expired"))
        cause = SPAN("born-expired");

    struct evidence *evidence = evidence_for(diagnosis, cause);
    struct instant time = time_member(event, "time");
    evidence->last_deletion.micros = MAX(evidence->last_deletion.micros, time.micros);
    if (!note_id(evidence, event, time))
        return false;
    if (!note_finding(evidence, token))
        return false;
    return set_exact_cause(diagnosis, event, evidence, time);
}

static bool weigh_replica_state(struct diagnosis *diagnosis, const json_t *summary)
{
    if (json_is_true(json_member(summary, "observe")))
        note_state(diagnosis, SPAN("observe"));
    const json_t *failures = json_member(summary, "reloadFailures");
    for (size_t i = 0; i < json_array_size(failures); i++) {
        struct evidence *evidence = note_state(diagnosis, SPAN("reload-failed"));
        if (!note_detail(evidence, describe_reload_failure(json_array_get(failures, i)).text))
            return false;
    }
    if (span_is(json_text(summary, "state"), "live"))
        return true;
    struct printable_text line;
    (void)snprintf(line.text, sizeof line.text, "on %.100s it is %.20s: %.800s",
                   printable_member(summary, "replica").text, printable_member(summary, "state").text,
                   printable_member(summary, "cause").text);
    return note_detail(note_state(diagnosis, SPAN("cache-not-live")), line.text);
}

static bool gather_activity(struct diagnosis *diagnosis, struct replica *replica)
{
    const json_t *reply = replica_request(replica, cluster_path(diagnosis->cluster, "activity").text, NULL);
    if (!json_member(reply, "items"))
        return true;
    json_t *summary = replica_summary(replica);
    if (json_array_append_new(diagnosis->summaries, summary) != 0)
        return false;
    if (!weigh_replica_state(diagnosis, summary))
        return false;

    /* The events are copied, because a lookup replaces the reply. */
    json_t *events = json_deep_copy(json_member(reply, "items"));
    bool ok = events != NULL;
    size_t lookups = 0;
    for (size_t i = 0; ok && i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        if (span_is(json_text(event, "event"), "deleted"))
            ok = weigh_deletion(diagnosis, replica, event, &lookups);
        else if (!json_is_true(json_member(event, "dryRun")))
            ok = json_array_append(diagnosis->reviews, event) == 0;
    }
    json_decref(events);
    return ok;
}

static bool weigh_stored_token(struct diagnosis *diagnosis, const json_t *token)
{
    /* The token that `kubeadm init --upload-certs` makes is not meant for joining. */
    if (token_finding(token, "no-auth-usage"))
        return true;
    struct span cause = token_cause(token);
    if (span_starts_with(cause, "cache-"))
        return true;
    if (span_is(cause, "ok")) {
        if (!token_finding(token, "no-signing-usage"))
            return true;
        cause = SPAN("unsigned");
    }
    struct evidence *evidence = note_state(diagnosis, cause);
    if (!note_id(evidence, token, time_member(token, "created")))
        return false;
    if (!note_finding(evidence, token))
        return false;
    if (!span_is(cause, "born-expired"))
        return true;
    return set_exact_cause(diagnosis, token, evidence, (struct instant){0});
}

/* Replicas with a live cache hold the same tokens, so one is asked, and only for its first page. */
static bool gather_stored_tokens(struct diagnosis *diagnosis, struct replicas *replicas)
{
    for (size_t i = 0; i < replicas->count; i++) {
        const json_t *page =
            replica_request(&replicas->all[i], cluster_path(diagnosis->cluster, "tokens").text, NULL);
        if (!span_is(json_text(page, "state"), "live"))
            continue;
        const json_t *tokens = json_member(page, "items");
        diagnosis->tokens_checked = json_array_size(tokens);
        diagnosis->more_tokens = json_member(page, "continue") != NULL;
        bool any_usable = false;
        for (size_t j = 0; j < json_array_size(tokens); j++) {
            if (span_is(json_text(json_array_get(tokens, j), "answer"), "grant"))
                any_usable = true;
            if (!weigh_stored_token(diagnosis, json_array_get(tokens, j)))
                return false;
        }
        if (!any_usable && !diagnosis->more_tokens)
            note_state(diagnosis, SPAN("no-usable-token"));
        break;
    }
    return true;
}

static struct evidence *evidence_for_review(struct diagnosis *diagnosis, const json_t *event)
{
    struct span reason = json_text(event, "reason");
    if (span_is(json_text(event, "event"), "granted")) {
        /* In observe mode the API server was sent a skip. */
        struct evidence *observe = evidence_for(diagnosis, SPAN("observe"));
        if (observe->found)
            return observe;
        return evidence_for(diagnosis, SPAN("granted"));
    }
    if (span_is(json_text(event, "event"), "admitted"))
        return evidence_for(diagnosis, SPAN("admitted"));
    const json_t *exact = json_member(diagnosis->exact_causes, json_text(event, "id").data);
    if (!exact)
        return evidence_for(diagnosis, reason);
    /* Replicas see a deletion at slightly different times. */
    bool after_deletion = time_member(event, "time").micros + SECOND >= count_member(exact, "deleted");
    if (span_is(reason, "expired") || (span_is(reason, "not-found") && after_deletion))
        return &diagnosis->evidence[count_member(exact, "rank")];
    return evidence_for(diagnosis, reason);
}

static bool note_node(struct evidence *evidence, const json_t *event)
{
    if (!json_member(event, "node"))
        return true;
    struct printable_text line;
    (void)snprintf(line.text, sizeof line.text, "%.6s asked for the node %.300s",
                   printable_member(event, "id").text, printable_member(event, "node").text);
    return note_detail(evidence, line.text);
}

static bool note_shape_fault(struct evidence *evidence, const json_t *event)
{
    if (!json_member(event, "malformed"))
        return true;
    struct printable_text line;
    (void)snprintf(line.text, sizeof line.text, "%.6s: %.300s", printable_member(event, "id").text,
                   printable_member(event, "malformed").text);
    return note_detail(evidence, line.text);
}

static bool weigh_reviews(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < json_array_size(diagnosis->reviews); i++) {
        const json_t *event = json_array_get(diagnosis->reviews, i);
        struct evidence *evidence = evidence_for_review(diagnosis, event);
        struct instant time = time_member(event, "time");
        evidence->reviews += MIN(count_member(event, "count"), INT64_MAX - evidence->reviews);
        evidence->last_review.micros = MAX(evidence->last_review.micros, time.micros);
        if (!note_id(evidence, event, time))
            return false;
        if (!note_node(evidence, event))
            return false;
        if (!note_shape_fault(evidence, event))
            return false;
    }
    return true;
}

/* Without client certificates a server can't tell who calls, so any review may be the API server's. */
static void weigh_calls(struct diagnosis *diagnosis, bool has_certificates)
{
    if (!has_certificates && json_array_size(diagnosis->reviews) > 0)
        return;
    const char *key = has_certificates ? "lastCall" : "lastReview";
    for (size_t i = 0; i < json_array_size(diagnosis->summaries); i++) {
        const json_t *summary = json_array_get(diagnosis->summaries, i);
        /* A cluster that uses the join gate alone asks for no reviews. */
        if (json_member(summary, key) || json_member(summary, "lastAdmission"))
            return;
    }
    note_state(diagnosis, SPAN("never-called"));
}

static struct instant last_event(const struct evidence *evidence)
{
    return (struct instant){MAX(evidence->last_review.micros, evidence->last_deletion.micros)};
}

static enum suspicion suspicion_of(const struct evidence *evidence, struct instant now)
{
    enum suspicion usual = cause_at(evidence->rank).suspicion;
    if (usual == SUSPICION_BLOCKING && evidence->holds_now)
        return SUSPICION_BLOCKING;
    bool is_refusal =
        evidence->rank != cause_rank(SPAN("granted")) && evidence->rank != cause_rank(SPAN("admitted"));
    if (is_refusal && now.micros - evidence->last_review.micros < RECENT_FOR)
        return SUSPICION_SEEN;
    if (now.micros - last_event(evidence).micros < RECENT_FOR)
        return usual;
    if (evidence->holds_now)
        return SUSPICION_POSSIBLE;
    return SUSPICION_PAST;
}

/* The more suspected comes first, then the more recent, and then the lower rank. */
static int compare_evidence(const void *left, const void *right)
{
    const struct evidence *a = left;
    const struct evidence *b = right;
    if (a->suspicion != b->suspicion)
        return (int)a->suspicion - (int)b->suspicion;
    if (last_event(a).micros > last_event(b).micros)
        return -1;
    if (last_event(a).micros < last_event(b).micros)
        return 1;
    return (int)a->rank - (int)b->rank;
}

/* Moves the ID with the latest event to the list. */
static bool move_latest_id(json_t *ids, json_t *list)
{
    const char *latest = NULL;
    const char *id;
    json_t *time;
    json_object_foreach(ids, id, time) {
        if (!latest || json_integer_value(time) > json_integer_value(json_object_get(ids, latest)))
            latest = id;
    }
    if (json_array_append_new(list, json_string(latest)) != 0)
        return false;
    return json_object_del(ids, latest) == 0;
}

static bool append_cause(json_t *causes, struct evidence *evidence)
{
    struct cause cause = cause_at(evidence->rank);
    size_t tokens = json_object_size(evidence->ids);
    json_t *item =
        json_pack("{ss ss ss sI sI s[] s[]}", "cause", cause.name, "meaning", cause.meaning, "remedy",
                  cause.remedy, "reviews", evidence->reviews, "tokens", (json_int_t)tokens, "ids", "details");
    if (json_array_append_new(causes, item) != 0)
        return false;
    for (size_t i = 0; i < MIN(tokens, MOST_IDS_SHOWN); i++) {
        if (!move_latest_id(evidence->ids, json_object_get(item, "ids")))
            return false;
    }
    const char *detail;
    json_t *unused;
    json_object_foreach(evidence->details, detail, unused) {
        if (json_array_append_new(json_object_get(item, "details"), json_string(detail)) != 0)
            return false;
    }
    if (last_event(evidence).micros == 0)
        return true;
    return json_object_set_new(item, "last", json_string(instant_format(last_event(evidence)).text)) == 0;
}

/* This reorders the evidence, so nothing can be added afterwards. */
static json_t *diagnosis_report(struct diagnosis *diagnosis)
{
    struct instant now = clock_wall();
    for (size_t i = 0; i < cause_count(); i++)
        diagnosis->evidence[i].suspicion = suspicion_of(&diagnosis->evidence[i], now);
    qsort(diagnosis->evidence, cause_count(), sizeof *diagnosis->evidence, compare_evidence);

    json_t *report = json_pack("{ss s[] sI sb sO}", "cluster", diagnosis->cluster, "causes", "tokensChecked",
                               (json_int_t)diagnosis->tokens_checked, "moreTokens", diagnosis->more_tokens,
                               "replicas", diagnosis->summaries);
    for (size_t i = 0; i < cause_count(); i++) {
        if (!diagnosis->evidence[i].found)
            continue;
        if (!append_cause(json_object_get(report, "causes"), &diagnosis->evidence[i])) {
            json_decref(report);
            return NULL;
        }
    }
    return report;
}

json_t *diagnose_cluster(struct replicas *replicas, const char *cluster)
{
    json_t *report = NULL;
    struct diagnosis diagnosis = {.cluster = cluster,
                                  .evidence = calloc(cause_count(), sizeof(struct evidence)),
                                  .summaries = json_array(),
                                  .reviews = json_array(),
                                  .exact_causes = json_object()};
    if (!diagnosis.evidence)
        goto out;
    /* jansson refuses to add to NULL, so a failed allocation shows when it is first used. */
    for (size_t i = 0; i < cause_count(); i++)
        diagnosis.evidence[i] = (struct evidence){.rank = i, .ids = json_object(), .details = json_object()};

    for (size_t i = 0; i < replicas->count; i++) {
        if (!gather_activity(&diagnosis, &replicas->all[i]))
            goto out;
    }
    if (!gather_stored_tokens(&diagnosis, replicas))
        goto out;
    /* Reviews come last: one replica may refuse a token whose deletion only another remembers. */
    if (!weigh_reviews(&diagnosis))
        goto out;
    weigh_calls(&diagnosis, replicas->has_certificate);
    report = diagnosis_report(&diagnosis);
out:
    for (size_t i = 0; diagnosis.evidence && i < cause_count(); i++) {
        json_decref(diagnosis.evidence[i].ids);
        json_decref(diagnosis.evidence[i].details);
    }
    free(diagnosis.evidence);
    json_decref(diagnosis.summaries);
    json_decref(diagnosis.reviews);
    json_decref(diagnosis.exact_causes);
    return report;
}
