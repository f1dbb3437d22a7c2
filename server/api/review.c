/* POST /clusters/NAME/authenticate: decode, decide, hold if need be, reply, record. */
#include "auth/base/printable.h"
#include "cache/clock.h"
#include "server/api/api.h"
#include "server/api/envelope.h"
#include "server/api/token_review.h"
#include "server/log/log.h"
#include "server/policy_setting.h"

#include <openssl/crypto.h>
#include <string.h>

/* The cluster that a review asks about. */
struct target {
    const char *name;
    struct cluster *cluster;            /* NULL where discovery may yet find it */
    struct freshness_report *discovery; /* filled in only where cluster is NULL */
};

static struct held_review *held_review_of(const struct exchange *exchange)
{
    struct routed_request *request = exchange->request_state;
    return &request->held_review;
}

static bool review_is_held(const struct exchange *exchange)
{
    return held_review_of(exchange)->api_version != NULL;
}

/* The lister of a cluster that discovery may yet find. Every lookup fails, and none is NotFound. */
static struct lookup undiscovered_lookup(void *context, token_id id)
{
    (void)id;
    const struct freshness_report *discovery = context;
    return (struct lookup){.outcome = LOOKUP_ERROR, .failure = cache_state_failure(discovery->state)};
}

static void review_explain_failure(const struct target *target, enum reason reason, struct problem *out)
{
    struct freshness_report report;
    const char *prefix = "";
    if (target->cluster) {
        report = freshness_report(&target->cluster->freshness, clock_monotonic());
    } else {
        report = *target->discovery;
        prefix = "discovery: ";
    }
    const struct reason_info *info = reason_info(reason);
    const char *cause = report.cause;
    if (reason == REASON_INTERNAL || cause[0] == '\0')
        cause = info->meaning;
    problem_set(out, "bootgate can't judge this token for cluster %s (%s): %s%s", target->name, info->name,
                prefix, cause);
}

static void review_reply(const struct api *api, struct exchange *exchange, const struct review *review,
                         const struct target *target, const struct verdict *verdict)
{
    const struct reason_info *reason = reason_info(verdict->reason);
    struct buffer *out = exchange_reply(exchange, MHD_HTTP_OK, CONTENT_JSON);
    exchange->reply.header_name = "X-Bootgate-Reason";
    exchange->reply.header_value = reason->name;
    if (api->observe) {
        review_encode_skip(review, out);
        return;
    }
    struct problem cause;
    switch (reason->answer) {
    case ANSWER_GRANT:
        review_encode_grant(review, verdict->granted, out);
        break;
    case ANSWER_SKIP:
        review_encode_skip(review, out);
        break;
    case ANSWER_FAILURE:
        review_explain_failure(target, verdict->reason, &cause);
        review_encode_failure(review, &cause, out);
        break;
    }
}

static void review_remember(struct cluster *cluster, const struct identity *caller, struct span token,
                            const struct verdict *verdict, bool stored, struct instant now)
{
    struct history_review reviewed = {.id = verdict->id, .reason = verdict->reason, .stored = stored};
    if (caller->role == ROLE_CLUSTER)
        reviewed.caller_expires = caller->expires;
    if (verdict->id == 0) {
        reviewed.id = token_id_of_malformed(token);
        reviewed.stored = reviewed.id != 0 && cluster_has(cluster, reviewed.id);
    } else if (!stored) {
        /* `bootgate doctor` tests the webhook with this ID. */
        reviewed.is_probe = span_starts_with(token, "doctor.");
    }
    history_reviewed(&cluster->history, &reviewed, now);
}

static void review_record(struct api *api, const struct exchange *exchange, const struct target *target,
                          const struct verdict *verdict, struct instant now)
{
    const struct identity *caller = &exchange->caller->identity;
    const char *logged_name = target->name;
    char concealed_name[CLUSTER_NAME_LONGEST + 1 + sizeof "..."];
    if (!target->cluster) {
        api->tallies.unknown_cluster_reviews[verdict->reason]++;
        /* A name that no cluster has could be a token, pasted into the wrong place. */
        printable_write(concealed_name, sizeof concealed_name, span_of(target->name),
                        CONCEAL_TOKENS_AND_NAMES);
        logged_name = concealed_name;
    }
    /* A token of another shape has no ID, and is counted but not logged. */
    if (verdict->id != 0)
        log_decision(&(struct decision){.time = now,
                                        .cluster = logged_name,
                                        .id = verdict->id,
                                        .reason = verdict->reason,
                                        .caller = caller->uri,
                                        .peer = exchange->peer,
                                        .observed = api->observe,
                                        .held = review_is_held(exchange)});
    tallies_add_latency(&api->tallies, clock_monotonic() - exchange->started);
}

/* Holds a review whose answer might yet change. False where it must be answered now. */
static bool review_hold(struct api *api, struct exchange *exchange, const struct review *review,
                        const struct target *target, const struct verdict *verdict)
{
    if (verdict->reason == REASON_OK || api->observe)
        return false;
    /* A token of another shape has no ID, and no change in the cache could make it ours. */
    struct held_review *held = held_review_of(exchange);
    if (verdict->id == 0 || review->token.size != sizeof held->token)
        return false;

    struct cache_wait_terms terms = {api->fleet, target->cluster, target->name, api->max_wait};
    enum cache_wait_result result = cache_wait_hold(&held->wait, exchange, &terms);
    if (result == CACHE_WAIT_FULL)
        api->tallies.hold_overflows++;
    if (result != CACHE_WAIT_HELD)
        return false;
    if (!review_is_held(exchange)) {
        held->api_version = review->api_version;
        memcpy(held->token, review->token.data, sizeof held->token);
        api->tallies.reviews_waiting++;
    }
    return true;
}

/* Call once the exchange has its reply. */
static void review_end_hold(struct api *api, struct exchange *exchange, enum held_outcome outcome)
{
    if (!review_is_held(exchange))
        return;
    struct held_review *held = held_review_of(exchange);
    cache_wait_end(&held->wait);
    OPENSSL_cleanse(held, sizeof *held);
    api->tallies.reviews_held[outcome]++;
    api->tallies.reviews_waiting--;
}

static enum held_outcome held_outcome_of(const struct verdict *verdict)
{
    switch (reason_info(verdict->reason)->answer) {
    case ANSWER_GRANT:
        return HELD_GRANT;
    case ANSWER_SKIP:
        return HELD_SKIP;
    case ANSWER_FAILURE:
        break;
    }
    return HELD_FAILURE;
}

static void review_decide(struct api *api, struct exchange *exchange, const struct review *review,
                          const struct target *target)
{
    struct version *policy = setting_hold(&api->policy);
    struct authenticator authenticator = {.policy = policy_of(policy), .cluster = target->name};
    struct cluster_lister lister = {0};
    if (target->cluster)
        authenticator.lister =
            cache_wait_open_lister(&held_review_of(exchange)->wait, &lister, target->cluster);
    else
        authenticator.lister = (struct secret_lister){undiscovered_lookup, target->discovery};

    struct instant now = clock_wall();
    struct verdict verdict = authenticate(&authenticator, review->token, now);
    version_release(policy);

    if (!target->cluster || lister.worth_waiting) {
        if (review_hold(api, exchange, review, target, &verdict))
            goto out;
    }
    review_reply(api, exchange, review, target, &verdict);
    if (target->cluster)
        review_remember(target->cluster, &exchange->caller->identity, review->token, &verdict,
                        lister.found != NULL, now);
    review_record(api, exchange, target, &verdict, now);
    review_end_hold(api, exchange, held_outcome_of(&verdict));
out:
    /* A grant points into a record that the lister holds, so the lister is closed last. */
    cluster_lister_close(&lister);
}

static void review_answer(struct api *api, struct exchange *exchange, const struct review *review,
                          const char *name)
{
    struct freshness_report discovery;
    struct target target = {name, registry_find(&api->fleet->registry, name), &discovery};
    if (!target.cluster) {
        /* Only live discovery proves that a name is unknown. It may have added the cluster just before it
         * turned live, so the registry is read again after its state. */
        discovery = fleet_discovery_report(api->fleet);
        target.cluster = registry_find(&api->fleet->registry, name);
        if (!target.cluster && discovery.state == CACHE_LIVE) {
            refuse_unknown_cluster(api, exchange, name);
            review_end_hold(api, exchange, HELD_REFUSED);
            return;
        }
    }
    review_decide(api, exchange, review, &target);
    cluster_release(target.cluster);
}

static void refuse_undecodable(struct exchange *exchange, const struct problem *problem)
{
    if (problem->no_memory) {
        exchange_refuse_no_memory(exchange);
        return;
    }
    unsigned status = MHD_HTTP_BAD_REQUEST;
    if (problem->too_large)
        status = MHD_HTTP_CONTENT_TOO_LARGE;
    exchange_refuse(exchange, status, "the body is not a TokenReview: %s", problem->text);
}

void route_review(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    struct envelope *envelope = exchange->connection_state;
    struct review review;
    struct problem problem;
    if (review_decode_next(&review, buffer_span(&exchange->body), envelope, &problem))
        review_answer(api, exchange, &review, names->cluster);
    else
        refuse_undecodable(exchange, &problem);
    review_free(&review);
}

void route_review_resume(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    if (exchange_has_reply(exchange)) {
        review_end_hold(api, exchange, HELD_REFUSED);
        return;
    }
    const struct held_review *held = held_review_of(exchange);
    struct review review = {.api_version = held->api_version, .token = {held->token, sizeof held->token}};
    review_answer(api, exchange, &review, names->cluster);
}
