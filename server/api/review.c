/* POST /clusters/NAME/authenticate: decode, decide, hold if need be, reply, record. */
#include "cache/clock.h"
#include "server/api/envelope.h"
#include "server/api/target.h"
#include "server/api/token_review.h"
#include "server/log/log.h"
#include "server/policy_setting.h"

#include <openssl/crypto.h>
#include <string.h>

static struct held_review *held_review_of(const struct exchange *exchange)
{
    struct routed_request *request = exchange->request_state;
    return &request->held_review;
}

static bool review_is_held(const struct exchange *exchange)
{
    return held_review_of(exchange)->api_version != NULL;
}

static void review_explain_failure(const struct target *target, enum reason reason, struct problem *out)
{
    struct freshness_report report;
    const char *prefix = "";
    if (target->cluster) {
        report = freshness_report(&target->cluster->freshness, clock_monotonic());
    } else {
        report = target->discovery;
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
    exchange->reply.header_name = REASON_HEADER;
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
        if (reviewed.id != 0)
            reviewed.shape_fault = token_shape_fault(token);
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
    if (!target->cluster)
        api->tallies.unknown_cluster_reviews[verdict->reason]++;
    struct logged_name name;
    struct routed_connection *connection = exchange->connection_state;
    /* A token of another shape has no ID, and is counted but not logged. */
    if (verdict->id != 0)
        log_decision(&(struct decision){.time = now,
                                        .cluster = target_logged_name(target, &name),
                                        .id = verdict->id,
                                        .reason = verdict->reason,
                                        .caller = caller->uri,
                                        .peer = exchange->peer,
                                        .observed = api->observe,
                                        .held = review_is_held(exchange)},
                     &connection->last_line);
    tallies_add_latency(&api->tallies, clock_monotonic() - exchange->started);
}

/* Holds a review whose answer might yet change. False where it must be answered now. */
static bool review_hold(struct api *api, struct exchange *exchange, const struct review *review,
                        const struct target *target, const struct cluster_lister *lister,
                        const struct verdict *verdict)
{
    if (verdict->reason == REASON_OK)
        return false;
    /* A token of another shape has no ID, and no change in the cache could make it ours. */
    struct held_review *held = held_review_of(exchange);
    if (verdict->id == 0 || review->token.size != sizeof held->token)
        return false;

    if (!target_hold(target, lister, &held->wait, api, exchange))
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
                          struct target *target)
{
    struct version *policy = setting_hold(&api->policy);
    struct cluster_lister lister = {0};
    struct authenticator authenticator = {
        .lister = target_open_lister(target, &held_review_of(exchange)->wait, &lister),
        .policy = policy_of(policy),
        .cluster = target->name,
    };

    struct instant now = clock_wall();
    struct verdict verdict = authenticate(&authenticator, review->token, now);
    version_release(policy);

    if (review_hold(api, exchange, review, target, &lister, &verdict))
        goto out;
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
    struct target target;
    if (!target_find(&target, api, exchange, name)) {
        review_end_hold(api, exchange, HELD_REFUSED);
        return;
    }
    review_decide(api, exchange, review, &target);
    cluster_release(target.cluster);
}

void route_review(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    struct routed_connection *connection = exchange->connection_state;
    struct review review;
    struct problem problem;
    if (review_decode_next(&review, buffer_span(&exchange->body), &connection->envelope, &problem))
        review_answer(api, exchange, &review, names->cluster);
    else
        refuse_undecodable(exchange, "a TokenReview", &problem);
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
