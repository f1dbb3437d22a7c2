/* POST /clusters/NAME/authenticate: decode, decide, record, reply. */
#include "auth/base/printable.h"
#include "cache/clock.h"
#include "cache/decode/policy_decoder.h"
#include "server/api/api.h"
#include "server/api/token_review.h"
#include "server/log/log.h"

static void *parse_policy(const struct span *texts, struct problem *problem)
{
    return policy_parse(texts[0], problem);
}

static void free_policy(void *policy)
{
    policy_free(policy);
}

const struct setting_type policy_type = {"policy", parse_policy, free_policy};

/* Either a cluster, or a name that discovery can't yet say is unknown. */
struct target {
    struct cluster *cluster;
    struct freshness_report *discovery;
};

static struct lookup fail_for_discovery(void *report, token_id id)
{
    (void)id;
    return (struct lookup){.outcome = LOOKUP_ERROR,
                           .failure = cache_state_failure(((struct freshness_report *)report)->state)};
}

static void explain_failure(const struct exchange *exchange, struct target target, enum reason reason,
                            struct problem *out)
{
    const struct reason_info *info = reason_info(reason);
    struct freshness_report report =
        target.cluster ? freshness_report(&target.cluster->freshness, clock_monotonic()) : *target.discovery;
    bool has_cause = reason != REASON_INTERNAL && report.cause[0] != '\0';
    problem_set(out, "bootgate can't judge this token for cluster %s (%s): %s%s", exchange->cluster,
                info->name, target.cluster ? "" : "discovery: ", has_cause ? report.cause : info->meaning);
}

static void reply(const struct api *api, struct exchange *exchange, const struct review *review,
                  struct target target, const struct verdict *verdict)
{
    const struct reason_info *reason = reason_info(verdict->reason);
    struct buffer *out = exchange_reply(exchange, MHD_HTTP_OK, CONTENT_JSON);
    exchange->reply.header_name = "X-Bootgate-Reason";
    exchange->reply.header_value = reason->name;
    struct problem cause;
    switch (api->observe ? ANSWER_SKIP : reason->answer) {
    case ANSWER_GRANT:
        review_encode_grant(review, verdict->granted, out);
        break;
    case ANSWER_SKIP:
        review_encode_skip(review, out);
        break;
    case ANSWER_FAILURE:
        explain_failure(exchange, target, verdict->reason, &cause);
        review_encode_failure(review, &cause, out);
        break;
    }
}

static void record(struct api *api, const struct exchange *exchange, struct cluster *cluster,
                   const struct verdict *verdict, struct instant now)
{
    const struct identity *caller = &exchange->caller->identity;
    char unknown_name[sizeof exchange->cluster + sizeof "..."];
    if (cluster) {
        history_reviewed(&cluster->history, verdict->id, verdict->reason,
                         caller->role == ROLE_CLUSTER ? caller->expires : (struct instant){0}, now);
    } else {
        api->tallies.unknown_cluster_reviews[verdict->reason]++;
        printable_write(unknown_name, sizeof unknown_name, span_of(exchange->cluster), CONCEAL_TOKENS);
    }
    if (verdict->id != 0)
        log_decision(&(struct decision){now, cluster ? cluster->name : unknown_name, verdict->id,
                                        verdict->reason, caller->uri, exchange->peer, api->observe});
    tallies_add_latency(&api->tallies, clock_monotonic() - exchange->started);
}

static void decide(struct api *api, struct exchange *exchange, const struct review *review,
                   struct target target)
{
    struct version *policy = setting_hold(&api->policy);
    struct cluster_lister lister = {0};
    struct authenticator authenticator = {
        .lister = target.cluster ? cluster_lister_open(&lister, target.cluster)
                                 : (struct secret_lister){fail_for_discovery, target.discovery},
        .policy = version_value(policy),
        .cluster = exchange->cluster};
    struct instant now = clock_wall();
    struct verdict verdict = authenticate(&authenticator, review->token, now);
    version_release(policy);
    reply(api, exchange, review, target, &verdict);
    record(api, exchange, target.cluster, &verdict, now);
    cluster_lister_close(&lister);
}

static void find_cluster_and_decide(struct api *api, struct exchange *exchange, const struct review *review)
{
    struct freshness_report discovery;
    struct target target = {registry_find(&api->fleet->registry, exchange->cluster), &discovery};
    if (!target.cluster) {
        /* A second look, since discovery may have found the cluster just as it turned live. */
        discovery = fleet_discovery_report(api->fleet);
        target.cluster = registry_find(&api->fleet->registry, exchange->cluster);
    }
    if (target.cluster || discovery.state != CACHE_LIVE)
        decide(api, exchange, review, target);
    else
        refuse_unknown_cluster(exchange);
    cluster_release(target.cluster);
}

void route_review(struct api *api, struct exchange *exchange)
{
    struct review review;
    struct problem problem;
    if (review_decode_next(&review, buffer_span(&exchange->body), exchange->envelope, &problem))
        find_cluster_and_decide(api, exchange, &review);
    else if (problem.no_memory)
        exchange_refuse_no_memory(exchange);
    else
        exchange_refuse(exchange, problem.too_large ? MHD_HTTP_CONTENT_TOO_LARGE : MHD_HTTP_BAD_REQUEST,
                        "the body is not a TokenReview: %s", problem.text);
    review_free(&review);
}
