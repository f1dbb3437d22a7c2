/* The routes that tell of clusters, their tokens and what happened to them. None of them counts as a review.
 */
#include "cache/clock.h"
#include "server/api/api.h"
#include "server/api/token_report.h"
#include "server/log/log.h"
#include "server/policy_setting.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define PAGE_BYTES (1 * MIB)
#define CHECK_PARSE_BUDGET (256 * KIB)
#define UNLIKELY_NODE_NAME "bootgate-check.invalid"
#define CERTIFICATE_MAY_PREDATE_BY HOUR
enum {
    PAGE_SIZE = 1000
};

struct paging {
    size_t limit;
    struct span after; /* the last key of the page before; empty for the first */
    char text[3 * CLUSTER_NAME_LONGEST + 1];
};

static bool paging_read(struct exchange *exchange, struct paging *paging)
{
    struct span text;
    uint64_t limit = PAGE_SIZE;
    if (!exchange_query(exchange, "limit", paging->text, sizeof paging->text, &text))
        goto malformed;
    if (text.size > 0) {
        if (!span_to_number(text, UINT32_MAX, &limit))
            goto malformed;
    }
    if (limit == 0)
        goto malformed;
    if (!exchange_query(exchange, "continue", paging->text, sizeof paging->text, &paging->after))
        goto malformed;
    paging->limit = MIN(limit, PAGE_SIZE);
    return true;

malformed:
    exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                    "limit is a number from 1, and continue comes from the page before");
    return false;
}

/* False when memory has run out, as it is for every function here that adds to a reply. */
static bool set_text(json_t *object, const char *key, const char *text)
{
    return json_object_set_new(object, key, json_string(text)) == 0;
}

/* For json_pack's "s*", which leaves a NULL out. */
static const char *cause_or_null(const struct freshness_report *report)
{
    if (report->cause[0] == '\0')
        return NULL;
    return report->cause;
}

/* Frees the reply. Where it is not complete, memory ran out while it was being built. */
static void reply_json(struct exchange *exchange, json_t *reply, bool complete)
{
    if (complete)
        complete = set_text(reply, "replica", log_replica());
    if (complete) {
        struct buffer *out = exchange_reply(exchange, MHD_HTTP_OK, CONTENT_JSON);
        json_append(out, reply, JSON_COMPACT);
        buffer_append_text(out, "\n");
    } else {
        exchange_refuse_no_memory(exchange);
    }
    json_decref(reply);
}

static json_t *cluster_json(struct cluster *cluster)
{
    struct freshness_report freshness = freshness_report(&cluster->freshness, clock_monotonic());
    struct token_counts counts = cluster_count(cluster);
    json_t *object =
        json_pack("{ss ss ss* ss sI sI}", "name", cluster->name, "state", cache_state_name(freshness.state),
                  "cause", cause_or_null(&freshness), "source", cluster->source, "tokens",
                  (json_int_t)counts.all, "neverExpiring", (json_int_t)counts.never_expiring);
    if (!freshness.listed)
        return object;
    if (json_object_set_new(object, "contactAgeSeconds", json_integer(freshness.contact_age / SECOND)) != 0) {
        json_decref(object);
        return NULL;
    }
    return object;
}

static bool add_cluster_page(json_t *reply, const struct cluster_list *list, const struct paging *paging)
{
    json_t *items = json_object_get(reply, "items");
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i]->name, paging->text) <= 0)
            continue;
        if (json_array_size(items) == paging->limit)
            return set_text(reply, "continue", list->items[i - 1]->name);
        if (json_array_append_new(items, cluster_json(list->items[i])) != 0)
            return false;
    }
    return true;
}

void route_clusters(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    (void)names;
    struct paging paging;
    if (!paging_read(exchange, &paging))
        return;
    struct freshness_report discovery = fleet_discovery_report(api->fleet);
    const char *fault = NULL;
    if (discovery.state != CACHE_LIVE)
        fault = discovery.cause;
    json_t *reply = json_pack("{s[] ss* sb}", "items", "discoveryFault", fault, "observe", api->observe);
    struct cluster_list list;
    bool complete = registry_list(&api->fleet->registry, &list);
    if (complete)
        complete = add_cluster_page(reply, &list, &paging);
    struct version *policy = setting_hold(&api->policy);
    if (complete)
        complete = policy_report_for_fleet(reply, policy, &list);
    if (complete)
        complete = tallies_report_reload_failures(&api->tallies, reply);
    version_release(policy);
    cluster_list_free(&list);
    reply_json(exchange, reply, complete);
}

/* A cluster's name may be used again, and the earlier tenant's certificate still carries it. */
static bool caller_predates_cluster(const struct identity *caller, struct instant named_at)
{
    if (caller->role != ROLE_CLUSTER || named_at.micros == 0)
        return false;
    return caller->issued.micros < named_at.micros - CERTIFICATE_MAY_PREDATE_BY;
}

static void refuse_absent_cluster(struct api *api, struct exchange *exchange, const char *name)
{
    struct freshness_report discovery = fleet_discovery_report(api->fleet);
    if (discovery.state == CACHE_LIVE)
        refuse_unknown_cluster(api, exchange, name);
    else
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "the cluster is unknown, and discovery is %s: %s", cache_state_name(discovery.state),
                        discovery.cause);
}

/* Every route that tells of one cluster starts here. The caller releases the result, which is NULL where the
 * exchange has been refused instead. */
static struct cluster *inventory_open_cluster(struct api *api, struct exchange *exchange, const char *name)
{
    struct cluster *cluster = registry_find(&api->fleet->registry, name);
    if (!cluster) {
        refuse_absent_cluster(api, exchange, name);
        return NULL;
    }
    const struct identity *caller = &exchange->caller->identity;
    if (caller_predates_cluster(caller, (struct instant){cluster->named_at})) {
        const char *why =
            "the certificate dates from over an hour before this cluster's kubeconfig Secret, so it may be "
            "an earlier cluster's; it can still ask for reviews. To read the inventory, issue a new "
            "certificate or use the operator's";
        exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "%s", why);
        log_client_event("caller-refused", why, exchange->peer, caller->uri);
        cluster_release(cluster);
        return NULL;
    }
    return cluster;
}

/* A run of one cluster's tokens, held with all that is needed to report on them. */
struct snapshot {
    struct cluster *cluster;
    struct cluster_lister lister;
    struct version *policy;
    struct authenticator authenticator;
    struct cluster_list others; /* empty but for an operator: no tenant may learn of another */
    struct record *secrets[PAGE_SIZE + 1];
    const struct cluster *shared_with[PAGE_SIZE + 1];
    size_t count;
};

static void snapshot_release(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        record_release(snapshot->secrets[i]);
    cluster_list_free(&snapshot->others);
    cluster_lister_close(&snapshot->lister);
    version_release(snapshot->policy);
    cluster_release(snapshot->cluster);
}

/* Holds up to most tokens, from the ID first on. False where the exchange has been refused instead. */
static bool snapshot_take(struct snapshot *snapshot, struct api *api, struct exchange *exchange,
                          const char *name, token_id first, size_t most)
{
    *snapshot = (struct snapshot){.cluster = inventory_open_cluster(api, exchange, name)};
    if (!snapshot->cluster)
        return false;
    if (exchange->caller->identity.role == ROLE_OPERATOR) {
        if (!twin_search_candidates(&api->twin_search, &api->fleet->registry, snapshot->cluster,
                                    &snapshot->others)) {
            exchange_refuse_no_memory(exchange);
            snapshot_release(snapshot);
            return false;
        }
    }
    snapshot->policy = setting_hold(&api->policy);
    snapshot->authenticator =
        (struct authenticator){cluster_lister_open(&snapshot->lister, snapshot->cluster),
                               policy_of(snapshot->policy), snapshot->cluster->name};
    snapshot->count = cluster_page(snapshot->cluster, first, snapshot->secrets, most);
    for (size_t i = 0; i < snapshot->others.count; i++)
        cluster_mark_twins(snapshot->others.items[i], snapshot->secrets, snapshot->count,
                           snapshot->shared_with);
    return true;
}

/* index is past the snapshot's secrets for an ID that has none. */
static json_t *snapshot_report(const struct snapshot *snapshot, token_id id, size_t index)
{
    struct token_report report = {.authenticator = &snapshot->authenticator,
                                  .cluster = snapshot->cluster,
                                  .id = id,
                                  .now = clock_wall()};
    if (index < snapshot->count) {
        report.secret = snapshot->secrets[index];
        if (snapshot->shared_with[index])
            report.shared_with = snapshot->shared_with[index]->name;
    }
    return token_report_json(&report);
}

/* What every reply about one cluster says. */
static bool add_cluster_context(json_t *reply, struct api *api, const struct exchange *exchange,
                                struct cluster *cluster, const struct version *policy)
{
    struct freshness_report freshness = freshness_report(&cluster->freshness, clock_monotonic());
    json_t *state =
        json_pack("{ss ss ss* sb ss}", "cluster", cluster->name, "state", cache_state_name(freshness.state),
                  "cause", cause_or_null(&freshness), "observe", api->observe, "since",
                  instant_format(history_whole_since(&cluster->history, clock_wall())).text);
    int merged = json_object_update_missing(reply, state);
    json_decref(state);
    if (merged != 0)
        return false;
    struct history_totals totals = history_totals(&cluster->history);
    if (!report_set_time(reply, "lastReview", totals.last_review.micros != 0, totals.last_review))
        return false;
    if (!report_set_time(reply, "lastCall", totals.last_call.micros != 0, totals.last_call))
        return false;
    if (!report_set_time(reply, "lastAdmission", totals.last_admission.micros != 0, totals.last_admission))
        return false;
    if (!policy_report_for_cluster(reply, policy, cluster->name))
        return false;
    /* The failures name files and other tenants. */
    if (exchange->caller->identity.role != ROLE_OPERATOR)
        return true;
    return tallies_report_reload_failures(&api->tallies, reply);
}

/* A token may have a megabyte of groups, so a page ends by size too. */
static size_t page_length(const struct snapshot *snapshot, size_t limit)
{
    size_t length = 0;
    for (size_t bytes = 0; length < snapshot->count && length < limit && bytes < PAGE_BYTES; length++)
        bytes += record_size(snapshot->secrets[length]);
    return length;
}

static bool add_token_page(json_t *reply, const struct snapshot *snapshot, size_t limit)
{
    json_t *items = json_object_get(reply, "items");
    size_t length = page_length(snapshot, limit);
    token_id id = 0;
    for (size_t i = 0; i < length; i++) {
        id = snapshot->secrets[i]->facts.id;
        if (json_array_append_new(items, snapshot_report(snapshot, id, i)) != 0)
            return false;
    }
    if (snapshot->count > length)
        return set_text(reply, "continue", token_id_format(id).text);
    return true;
}

void route_tokens(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    struct paging paging;
    if (!paging_read(exchange, &paging))
        return;
    token_id after = token_id_parse(paging.after);
    if (after == 0 && paging.after.size > 0) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "continue must come from the page before");
        return;
    }
    /* One token more than the page holds shows whether another page follows. */
    struct snapshot snapshot;
    if (!snapshot_take(&snapshot, api, exchange, names->cluster, after + 1, paging.limit + 1))
        return;
    json_t *reply = json_pack("{s[]}", "items");
    bool complete = add_token_page(reply, &snapshot, paging.limit);
    if (complete)
        complete = add_cluster_context(reply, api, exchange, snapshot.cluster, snapshot.policy);
    snapshot_release(&snapshot);
    reply_json(exchange, reply, complete);
}

/* A match in a cache that is behind would be granted, but a mismatch there proves nothing. */
static bool add_secret_match(json_t *reply, const struct snapshot *snapshot, token_id id,
                             const struct digest *presented)
{
    const struct secret_lister *lister = &snapshot->authenticator.lister;
    struct lookup lookup = lister->get(lister->context, id);
    if (!lookup.secret || !lookup.secret->readable)
        return true;
    bool matches = lookup.secret->has_digest && digest_equal(presented, &lookup.secret->digest);
    if (!matches && lookup.outcome != LOOKUP_FOUND)
        return true;
    return json_object_set_new(reply, "secretMatches", json_boolean(matches)) == 0;
}

/* presented is the digest of a secret to compare, or NULL. */
static void reply_with_token(struct api *api, struct exchange *exchange, const struct path_names *names,
                             const struct digest *presented)
{
    struct snapshot snapshot;
    if (!snapshot_take(&snapshot, api, exchange, names->cluster, names->id, 1))
        return;
    /* The snapshot has the first token from this ID on, which may be a later one. */
    size_t index = snapshot.count;
    if (snapshot.count == 1 && snapshot.secrets[0]->facts.id == names->id)
        index = 0;
    json_t *reply = snapshot_report(&snapshot, names->id, index);
    bool complete = add_cluster_context(reply, api, exchange, snapshot.cluster, snapshot.policy);
    if (complete && presented) {
        log_secret_checked(names->cluster, names->id, exchange->peer, exchange->caller->identity.uri);
        complete = add_secret_match(reply, &snapshot, names->id, presented);
    }
    snapshot_release(&snapshot);
    reply_json(exchange, reply, complete);
}

void route_token(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    reply_with_token(api, exchange, names, NULL);
}

/* Keeps only the digest: freeing the document and the body wipes both copies of the secret. */
static bool read_secret_to_check(struct exchange *exchange, struct digest *out, struct problem *problem)
{
    struct document document;
    bool ok = false;
    if (!document_parse_json(&document, buffer_span(&exchange->body), CHECK_PARSE_BUDGET, problem))
        goto out;
    struct span secret = json_text(document.root, "secret");
    if (!token_secret_valid(secret)) {
        problem_set(problem, "secret must be 16 of [a-z0-9]");
        goto out;
    }
    ok = digest_compute(secret, out);
    if (!ok)
        problem_no_memory(problem);
out:
    document_free(&document);
    buffer_free(&exchange->body);
    return ok;
}

void route_token_check(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    struct digest presented;
    struct problem problem;
    if (read_secret_to_check(exchange, &presented, &problem))
        reply_with_token(api, exchange, names, &presented);
    else if (problem.no_memory)
        exchange_refuse_no_memory(exchange);
    else
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                        "send {\"secret\":\"...\"} with the half after the token's dot: %s", problem.text);
}

/* Like reply_json, and it adds what every reply about one cluster says. */
static void reply_about_cluster(struct api *api, struct exchange *exchange, struct cluster *cluster,
                                json_t *reply, bool complete)
{
    struct version *policy = setting_hold(&api->policy);
    if (complete)
        complete = add_cluster_context(reply, api, exchange, cluster, policy);
    version_release(policy);
    reply_json(exchange, reply, complete);
}

/* The history is bounded, so it is sent whole. Pages would miss the items that move to the front meanwhile.
 */
void route_activity(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    struct cluster *cluster = inventory_open_cluster(api, exchange, names->cluster);
    if (!cluster)
        return;
    json_t *reply = json_pack("{s[]}", "items");
    bool complete = report_add_activity(json_object_get(reply, "items"), cluster, clock_wall());
    reply_about_cluster(api, exchange, cluster, reply, complete);
    cluster_release(cluster);
}

static json_t *gate_check_json(const struct node *node, const struct problem *cause)
{
    if (node->outcome == NODE_FOUND || node->outcome == NODE_NOT_FOUND)
        return json_pack("{sb}", "nodesReadable", true);
    if (node->outcome == NODE_NO_API_SERVER)
        return json_pack("{sb sb ss}", "nodesReadable", false, "noAPIServer", true, "cause",
                         "the cluster is made of manifests, so the gate takes no name to be taken");
    return json_pack("{sb ss}", "nodesReadable", false, "cause", cause->text);
}

/* Reads a Node as the gate would. Where Nodes can't be read, that cause takes the place of the cache's. */
void route_gate(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    struct routed_request *request = exchange->request_state;
    struct cluster *cluster = NULL;
    if (!exchange_has_reply(exchange))
        cluster = inventory_open_cluster(api, exchange, names->cluster);
    if (!cluster) {
        node_wait_end(&request->gate_check);
        return;
    }
    struct node_wait_terms terms = {
        .reads = &api->fleet->node_reads, .cluster = cluster, .name = SPAN(UNLIKELY_NODE_NAME)};
    struct node node;
    struct problem cause;
    if (node_wait_poll(&request->gate_check, exchange, &terms, &node, &cause)) {
        json_t *reply = gate_check_json(&node, &cause);
        reply_about_cluster(api, exchange, cluster, reply, reply != NULL);
    }
    cluster_release(cluster);
}
