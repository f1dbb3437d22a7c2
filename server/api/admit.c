/* POST /clusters/NAME/admit, the join gate: decode, wait for the cache and then for the Node, reply, record.
 */
#include "auth/base/printable.h"
#include "cache/clock.h"
#include "server/api/target.h"
#include "server/log/log.h"
#include "server/policy_setting.h"

/* `bootgate doctor` tests the gate with dry runs as this user. */
#define PROBE_USER USER_NAME_PREFIX "doctor"

static struct pending_admission *pending_admission_of(const struct exchange *exchange)
{
    struct routed_request *request = exchange->request_state;
    return &request->pending_admission;
}

/* The policy and the token are read afresh at each call. The caller closes the lister. */
static struct join_verdict admit_judge(struct api *api, struct pending_admission *pending,
                                       struct target *target, const struct node *node,
                                       struct cluster_lister *lister)
{
    if (!pending->admission.creates_csr)
        return (struct join_verdict){.reason = REASON_OK};
    struct version *policy = setting_hold(&api->policy);
    struct authenticator authenticator = {.lister = target_open_lister(target, &pending->cache_wait, lister),
                                          .policy = policy_of(policy),
                                          .cluster = target->name};
    struct join_request request = admission_join_request(&pending->admission);
    struct join_verdict verdict = join_judge(&authenticator, &request, node, clock_wall());
    version_release(policy);
    return verdict;
}

/* False where the exchange has been deferred instead. cause is set where a Node could not be read. */
static bool admit_decide(struct api *api, struct exchange *exchange, struct target *target,
                         struct join_verdict *verdict, struct problem *cause)
{
    struct pending_admission *pending = pending_admission_of(exchange);
    struct node node = {.outcome = NODE_NOT_ASKED_FOR_YET};
    struct cluster_lister lister = {0};
    bool held = false;
    *verdict = admit_judge(api, pending, target, &node, &lister);
    bool token_refused = verdict->id != 0 && verdict->reason != REASON_OK && !verdict->needs_node;
    if (token_refused) {
        node_wait_end(&pending->node_wait);
        held = target_hold(target, &lister, &pending->cache_wait, api, exchange);
    }
    cluster_lister_close(&lister);
    if (held) {
        pending->was_held = true;
        return false;
    }
    cache_wait_end(&pending->cache_wait);
    if (!verdict->needs_node)
        return true;

    struct node_wait_terms terms = {&api->fleet->node_reads, target->cluster, verdict->node_name,
                                    verdict->id};
    if (!node_wait_poll(&pending->node_wait, exchange, &terms, &node, cause))
        return false;
    *verdict = admit_judge(api, pending, target, &node, &lister);
    cluster_lister_close(&lister);
    return true;
}

static void admit_remember(struct cluster *cluster, const struct exchange *exchange,
                           const struct admission_answer *answer, struct instant now)
{
    const struct admission *admission = &pending_admission_of(exchange)->admission;
    const struct identity *caller = &exchange->caller->identity;
    struct history_admission admitted = {
        .judged = admission_was_judged(answer),
        .id = answer->id,
        .reason = answer->reason,
        .node = span_of(answer->node),
        .dry_run = admission->dry_run,
        .is_probe = admission->dry_run && span_is(admission_join_request(admission).user_name, PROBE_USER),
    };
    if (caller->role == ROLE_CLUSTER)
        admitted.caller_expires = caller->expires;
    history_admitted(&cluster->history, &admitted, now);
}

static void admit_record(struct api *api, const struct exchange *exchange, const struct target *target,
                         const struct admission_answer *answer, const char *cause)
{
    const struct pending_admission *pending = pending_admission_of(exchange);
    struct instant now = clock_wall();
    if (target->cluster)
        admit_remember(target->cluster, exchange, answer, now);
    if (!admission_was_judged(answer))
        return;
    if (!target->cluster)
        api->tallies.unknown_cluster_admissions[pending->admission.dry_run][answer->reason]++;
    struct logged_name name;
    struct decision decision = {.time = now,
                                .cluster = target_logged_name(target, &name),
                                .id = answer->id,
                                .reason = answer->reason,
                                .caller = exchange->caller->identity.uri,
                                .peer = exchange->peer,
                                .observed = api->observe,
                                .held = pending->was_held,
                                .from_gate = true,
                                .dry_run = pending->admission.dry_run,
                                .node = answer->node,
                                .cause = cause};
    struct routed_connection *connection = exchange->connection_state;
    log_decision(&decision, &connection->last_line);
}

static void admit_reply(struct api *api, struct exchange *exchange, const struct target *target,
                        const struct join_verdict *verdict, const struct problem *node_fault)
{
    struct admission_answer answer = {.reason = verdict->reason, .id = verdict->id, .observed = api->observe};
    /* A token is a valid node name too, and may have been pasted into the wrong flag. */
    char node[NODE_NAME_LONGEST + sizeof "..."];
    if (verdict->node_name.size > 0) {
        printable_write(node, sizeof node, verdict->node_name, CONCEAL_TOKENS);
        answer.node = node;
    }
    struct buffer *out = exchange_reply(exchange, MHD_HTTP_OK, CONTENT_JSON);
    if (!admission_encode(&pending_admission_of(exchange)->admission, &answer, out)) {
        exchange_refuse_no_memory(exchange);
        return;
    }
    exchange->reply.header_name = REASON_HEADER;
    exchange->reply.header_value = reason_info(verdict->reason)->name;

    const char *cause = NULL;
    if (verdict->reason == REASON_NODE_UNREADABLE)
        cause = node_fault->text;
    admit_record(api, exchange, target, &answer, cause);
}

static void admit_answer(struct api *api, struct exchange *exchange, const char *name)
{
    struct target target;
    if (!target_find(&target, api, exchange, name))
        return;
    struct join_verdict verdict;
    struct problem node_fault = {0};
    if (admit_decide(api, exchange, &target, &verdict, &node_fault))
        admit_reply(api, exchange, &target, &verdict, &node_fault);
    cluster_release(target.cluster);
}

void route_admit(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    struct problem problem;
    if (!admission_decode(&pending_admission_of(exchange)->admission, buffer_span(&exchange->body),
                          &problem)) {
        refuse_undecodable(exchange, "an AdmissionReview", &problem);
        return;
    }
    admit_answer(api, exchange, names->cluster);
    if (!exchange_has_reply(exchange))
        api->tallies.admissions_waiting++;
}

void route_admit_resume(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    if (!exchange_has_reply(exchange))
        admit_answer(api, exchange, names->cluster);
    if (!exchange_has_reply(exchange))
        return;
    struct pending_admission *pending = pending_admission_of(exchange);
    cache_wait_end(&pending->cache_wait);
    node_wait_end(&pending->node_wait);
    api->tallies.admissions_waiting--;
}
