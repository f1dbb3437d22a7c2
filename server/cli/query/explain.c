/* `bootgate explain`: in plain words, whether a token works now, why not, and what to do. */
#include "cache/clock.h"
#include "cache/store/cluster.h"
#include "server/cli/query/merge.h"

#include <stdio.h>
#include <string.h>

#define FIELD "  %-14s"

/* People paste the whole token, or the Secret's name. Only the ID goes any further. */
static token_id parse_id_operand(const char *operand)
{
    struct span text = span_trim(span_of(operand));
    span_take_prefix(&text, TOKEN_SECRET_PREFIX);
    if (text.size > TOKEN_ID_LENGTH && text.data[TOKEN_ID_LENGTH] == '.')
        text.size = TOKEN_ID_LENGTH;
    return token_id_parse(text);
}

static const struct reason_info *reason_in(const json_t *object)
{
    enum reason reason;
    if (!reason_parse(json_text(object, "reason"), &reason))
        return NULL;
    return reason_info(reason);
}

/* Servers write all times in one format, which sorts as text. A missing time is earlier than any other. */
static bool is_no_later(struct span time, struct span reference)
{
    return strcmp(time.data, reference.data) <= 0;
}

static void print_time(const json_t *object, const char *key)
{
    struct instant time;
    (void)fputs(printable_member(object, key).text, stdout);
    if (!instant_parse(json_text(object, key), &time))
        return;
    int64_t age = clock_wall().micros - time.micros;
    if (age >= 0)
        printf(" (%s ago)", duration_format(age).text);
    else
        printf(" (in %s)", duration_format(-age).text);
}

static void print_time_field(const char *label, const json_t *token, const char *key)
{
    if (!json_member(token, key))
        return;
    printf(FIELD, label);
    print_time(token, key);
    putchar('\n');
}

static const char *verdict_meaning(const json_t *token)
{
    if (json_member(token, "deleted")) {
        if (json_member(token, "expires") &&
            is_no_later(json_text(token, "expires"), json_text(token, "deleted")))
            return "it expired, and its Secret was then deleted";
        return "its Secret was deleted";
    }
    const struct reason_info *reason = reason_in(token);
    if (!reason)
        return "this version of bootgate does not know the reason";
    return reason->meaning;
}

static const char *answer_in_words(struct span answer)
{
    if (span_is(answer, "grant"))
        return "works now";
    if (span_is(answer, "skip"))
        return "does not work";
    return "can't be judged now";
}

static void print_verdict(const json_t *token)
{
    printf("Token %s in cluster %s %s: %s (%s).\n\n", printable_member(token, "id").text,
           printable_member(token, "cluster").text, answer_in_words(json_text(token, "answer")),
           verdict_meaning(token), printable_member(token, "reason").text);
}

static bool has_finding(const json_t *token, const char *code)
{
    const json_t *findings = json_member(token, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (span_is(json_text(json_array_get(findings, i), "code"), code))
            return true;
    return false;
}

static void print_facts(const json_t *token)
{
    if (json_member(token, "description"))
        printf(FIELD "%s\n", "Description", printable_member(token, "description").text);
    const json_t *groups = json_member(token, "groups");
    for (size_t i = 0; i < json_array_size(groups); i++) {
        struct printable_text group;
        printable_write(group.text, sizeof group.text, json_span(json_array_get(groups, i)), CONCEAL_TOKENS);
        printf(FIELD "%s\n", i == 0 ? "Groups" : "", group.text);
    }
    print_time_field("Created", token, "created");
    print_time_field("Expiration", token, "expires");
    if (has_finding(token, "never-expires"))
        printf(FIELD "never\n", "Expiration");
    print_time_field("Deleted", token, "deleted");
    const json_t *findings = json_member(token, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        printf(FIELD "%s: %s\n", i == 0 ? "Findings" : "",
               printable_member(json_array_get(findings, i), "severity").text,
               printable_member(json_array_get(findings, i), "message").text);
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

static void print_advice(const json_t *token)
{
    const struct reason_info *reason = reason_in(token);
    const json_t *refused = json_member(token, "lastRefused");
    const struct reason_info *refusal = reason_in(refused);
    bool granted = json_member(token, "lastGranted") != NULL;
    bool works = reason && reason->answer == ANSWER_GRANT;
    puts("\nWhat to do");
    if (reason && !works)
        printf("  %s\n",
               json_member(token, "deleted") ? reason_info(REASON_EXPIRED)->remedy : reason->remedy);
    if (works && refusal && is_no_later(json_text(token, "lastGranted"), json_text(refused, "time")))
        printf("  Its last review was refused: %s.\n  %s\n", refusal->meaning, refusal->remedy);
    if (json_is_true(json_member(token, "observe")))
        puts("  bootgate runs with --observe: it replies with a skip, and sees only the tokens that the "
             "built-in refused.");
    if (granted && works)
        puts("  It was granted. If the node still did not join, check RBAC (its groups need "
             "system:node-bootstrapper)\n"
             "  and CSR approval (`kubectl get csr`).");
    if (!granted && !refused)
        puts("  No review of it was seen. `kubeadm join` can fail before any: with an expired or unsigned "
             "token, it stops\n"
             "  at a missing JWS signature in cluster-info. Another replica may also have had the review.");
}

static bool query_explain(struct replicas *replicas, const char *cluster_path,
                          const struct arguments *arguments)
{
    char path[2 * CLUSTER_NAME_LONGEST];
    (void)snprintf(path, sizeof path, "%s/tokens/%s", cluster_path,
                   token_id_format(parse_id_operand(arguments->operands[1])).text);
    replicas_get(replicas, path);
    if (!replicas_any_answered(replicas))
        return true;
    json_t *token = merge_token(replicas);
    if (!token)
        return false;
    bool ok = true;
    if (replicas->as_json) {
        ok = json_dumpf(token, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII) == 0;
        putchar('\n');
    } else {
        print_verdict(token);
        print_facts(token);
        print_history(token);
        print_advice(token);
    }
    json_decref(token);
    return ok;
}

static enum outcome run_explain(const struct arguments *arguments, struct problem *problem)
{
    if (parse_id_operand(arguments->operands[1]) == 0) {
        problem_set(problem, "ID is the six characters of [a-z0-9] before the token's dot");
        return OUTCOME_USAGE;
    }
    return replicas_run(arguments, query_explain, problem);
}

const struct command explain_command = {
    .name = "explain",
    .operands = "CLUSTER ID",
    .summary = "Say whether a token works now, why not, and what to do",
    .flags = query_flags,
    .flag_count = QUERY_FLAG_COUNT,
    .least_operands = 2,
    .most_operands = 2,
    .run = run_explain,
};
