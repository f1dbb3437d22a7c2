/* `bootgate explain CLUSTER TOKEN`: in plain words, whether a token works now, why not, and what to do. */
#include "auth/reason.h"
#include "server/cli/query/causes.h"
#include "server/cli/query/explain.h"
#include "server/cli/query/merge.h"

#include <stdio.h>

#define FIELD "  %-14s"

static bool secret_is_wrong(const json_t *token)
{
    return json_is_false(json_member(token, "secretMatches"));
}

static bool stored_token_works(const json_t *token)
{
    return span_is(json_text(token, "answer"), "grant");
}

static void print_time_field(const char *label, const json_t *token, const char *key)
{
    if (!json_member(token, key))
        return;
    printf(FIELD, label);
    print_time(token, key);
    putchar('\n');
}

static void print_verdict(const json_t *token, const struct explain_request *request)
{
    printf("Token %s in cluster %s ", printable_member(token, "id").text, request->cluster);
    if (request->shape_fault) {
        printf("does not work as given: %s (not-bootstrap-token).\n", request->shape_fault);
        return;
    }
    if (secret_is_wrong(token)) {
        printf("does not work as given: %s (wrong-secret).\n", reason_info(REASON_WRONG_SECRET)->meaning);
        return;
    }
    if (json_is_true(json_member(token, "secretMatches")) && stored_token_works(token)) {
        puts("works now: it passes every rule (ok).");
        return;
    }
    if (stored_token_works(token)) {
        puts("works now, given the right secret: it passes every other rule (ok).");
        return;
    }
    if (span_is(json_text(token, "answer"), "skip"))
        printf("does not work");
    else
        printf("can't be judged now");
    printf(": %s (%s).\n", cause_at(cause_rank(token_cause(token))).meaning,
           printable_member(token, "reason").text);
}

static const char *describe_secret_check(const json_t *token, const struct explain_request *request)
{
    if (request->shape_fault)
        return "not checked, because the token is malformed";
    if (!request->has_secret)
        return "not checked; give the whole token and --check-secret";
    if (!request->check_body)
        return "well formed, but not checked; add --check-secret";
    if (!json_member(token, "secretMatches"))
        return "not checked, because the server has nothing sure to compare it with";
    if (secret_is_wrong(token))
        return "checked, and wrong";
    return "checked, and right";
}

static void print_facts(const json_t *token)
{
    if (json_member(token, "description"))
        printf(FIELD "%s\n", "Description", printable_member(token, "description").text);
    const json_t *groups = json_member(token, "groups");
    for (size_t i = 0; i < json_array_size(groups); i++)
        printf(FIELD "%s\n", i == 0 ? "Groups" : "", printable_value(json_array_get(groups, i)).text);
    if (json_member(token, "nodeName"))
        printf(FIELD "%s\n", "For node", printable_member(token, "nodeName").text);
    print_time_field("Created", token, "created");
    print_time_field("Expiration", token, "expires");
    if (token_finding(token, "never-expires"))
        printf(FIELD "never\n", "Expiration");
    print_time_field("Deleted", token, "deleted");
    const json_t *findings = json_member(token, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        printf(FIELD "%s: %s\n", i == 0 ? "Findings" : "",
               printable_member(json_array_get(findings, i), "severity").text,
               printable_member(json_array_get(findings, i), "message").text);
}

static void print_gate_decision(const json_t *decision)
{
    if (!decision)
        return;
    printf(FIELD, "Join gate");
    print_time(decision, "time");
    printf(": %s", printable_member(decision, "event").text);
    if (json_member(decision, "node"))
        printf(" as %s", printable_member(decision, "node").text);
    printf(" (%s)\n", printable_member(decision, "reason").text);
}

static void print_history(const json_t *token)
{
    const json_t *refused = json_member(token, "lastRefused");
    print_time_field("Last granted", token, "lastGranted");
    if (refused) {
        printf(FIELD, "Last refused");
        print_time(refused, "time");
        printf(": %s\n", printable_member(refused, "reason").text);
    }
    print_gate_decision(json_member(token, "lastGateDecision"));
    const json_t *replicas = json_member(token, "replicas");
    for (size_t i = 0; i < json_array_size(replicas); i++) {
        const json_t *replica = json_array_get(replicas, i);
        printf(FIELD "%s, which remembers since ", i == 0 ? "Replica" : "",
               printable_member(replica, "replica").text);
        print_time(replica, "since");
        if (!span_equal(json_text(replica, "reason"), json_text(token, "reason")))
            printf("; it says %s", printable_member(replica, "reason").text);
        if (json_member(replica, "cause"))
            printf("; its cache is %s: %s", printable_member(replica, "state").text,
                   printable_member(replica, "cause").text);
        putchar('\n');
    }
}

static void print_advice_from_gate(const json_t *token, const json_t *decision)
{
    if (span_is(json_text(decision, "event"), "admitted")) {
        printf("  The join gate admitted its last request.\n  %s\n",
               cause_at(cause_rank(SPAN("admitted"))).remedy);
        return;
    }
    const char *verb = "denied";
    if (json_is_true(json_member(token, "observe")))
        verb = "would have denied";
    struct cause cause = cause_at(cause_rank(json_text(decision, "reason")));
    printf("  The join gate %s its last request: %s.\n  %s\n", verb, cause.meaning, cause.remedy);
}

/* Advice on a token that passes every rule, from what became of its reviews. */
static void print_advice_from_history(const json_t *token)
{
    const json_t *refused = json_member(token, "lastRefused");
    if (refused && time_member(refused, "time").micros >= time_member(token, "lastGranted").micros) {
        struct cause cause = cause_at(cause_rank(json_text(refused, "reason")));
        printf("  Its last review was refused: %s.\n  %s\n", cause.meaning, cause.remedy);
    }
    /* A request that reached the gate had been authenticated, and had passed RBAC. */
    const json_t *decision = json_member(token, "lastGateDecision");
    if (decision) {
        print_advice_from_gate(token, decision);
        return;
    }
    if (json_member(token, "lastGranted"))
        puts("  It was granted. If the node still did not join, check RBAC (its groups need "
             "system:node-bootstrapper)\n  and CSR approval (`kubectl get csr`).");
    /* Every token has one group, system:bootstrappers. */
    if (json_array_size(json_member(token, "groups")) == 1)
        puts("  It has no extra groups. On a kubeadm cluster it needs " KUBEADM_GROUP ".");
}

static void print_advice(const json_t *token, const struct explain_request *request)
{
    puts("\nWhat to do");
    bool mistyped = request->shape_fault || secret_is_wrong(token);
    if (request->shape_fault)
        printf("  %s\n", reason_info(REASON_NOT_BOOTSTRAP_TOKEN)->remedy);
    if (secret_is_wrong(token))
        printf("  %s\n", reason_info(REASON_WRONG_SECRET)->remedy);
    if (!stored_token_works(token))
        printf("  %s\n", cause_at(cause_rank(token_cause(token))).remedy);
    if (json_is_true(json_member(token, "observe")))
        puts("  bootgate runs with --observe: it replies with a skip, and sees only the tokens that the "
             "built-in refused.");
    if (mistyped || !stored_token_works(token))
        return;
    print_advice_from_history(token);
    if (!json_member(token, "lastGranted") && !json_member(token, "lastRefused") &&
        !json_member(token, "lastGateDecision"))
        puts("  No review of it was seen. `kubeadm join` stops before any if the secret is mistyped, or if "
             "bootstrapsigner\n  has not signed cluster-info with the token. `bootgate doctor` checks the "
             "signatures and the webhook.");
}

/* A server's answer is for the stored token. This makes it the answer for the token as it was given. */
static bool print_token_json(json_t *token, const struct explain_request *request)
{
    const char *refusal = NULL;
    if (secret_is_wrong(token))
        refusal = reason_info(REASON_WRONG_SECRET)->name;
    if (request->shape_fault)
        refusal = reason_info(REASON_NOT_BOOTSTRAP_TOKEN)->name;
    json_t *given = json_pack("{sb ss*}", "secretChecked", json_member(token, "secretMatches") != NULL,
                              "malformed", request->shape_fault);
    if (json_object_update_new(token, given) != 0)
        return false;
    if (refusal) {
        if (json_object_update_new(token, json_pack("{ss ss}", "answer", "skip", "reason", refusal)) != 0)
            return false;
    }
    if (!print_json(token, JSON_INDENT(2)))
        return false;
    putchar('\n');
    return true;
}

bool explain_token(struct replicas *replicas, const void *context)
{
    const struct explain_request *request = context;
    const char *suffix = request->check_body ? "/check" : "";
    replicas_request(replicas, token_path(request->cluster, request->id, suffix).text, request->check_body);
    if (!replicas_any_answered(replicas))
        return true;
    json_t *token = merge_token(replicas);
    if (!token)
        return false;
    bool ok = true;
    if (replicas->as_json) {
        ok = print_token_json(token, request);
    } else {
        print_verdict(token, request);
        printf("\n" FIELD "%s\n", "Secret", describe_secret_check(token, request));
        print_facts(token);
        print_history(token);
        print_advice(token, request);
    }
    replicas_note_if_alone(replicas);
    json_decref(token);
    return ok;
}
