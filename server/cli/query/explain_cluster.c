/* `bootgate explain CLUSTER`: prints the causes of failed joins there, the likeliest first. */
#include "server/cli/query/diagnosis.h"
#include "server/cli/query/explain.h"

#include <stdio.h>

static void print_cause_tokens(const json_t *cause)
{
    const json_t *ids = json_member(cause, "ids");
    if (json_array_size(ids) == 0)
        return;
    printf("%s", json_array_size(ids) == 1 ? "Token" : "Tokens");
    for (size_t i = 0; i < json_array_size(ids); i++)
        printf(" %s", printable_value(json_array_get(ids, i)).text);
    json_int_t unlisted = count_member(cause, "tokens") - (json_int_t)json_array_size(ids);
    if (unlisted > 0)
        printf(" and %lld more", unlisted);
    printf(": ");
}

static void print_cause_events(const json_t *cause)
{
    if (!json_member(cause, "last"))
        return;
    json_int_t reviews = count_member(cause, "reviews");
    if (reviews == 0)
        printf("   Seen    in no review");
    else if (reviews == 1)
        printf("   Seen    in 1 review");
    else
        printf("   Seen    in %lld reviews", reviews);
    printf("; last event ");
    print_time(cause, "last");
    putchar('\n');
}

static void print_cause(size_t number, const json_t *cause)
{
    printf("\n%zu. ", number);
    print_cause_tokens(cause);
    printf("%s (%s)\n", printable_member(cause, "meaning").text, printable_member(cause, "cause").text);
    print_cause_events(cause);
    const json_t *details = json_member(cause, "details");
    for (size_t i = 0; i < json_array_size(details); i++)
        printf("   Detail  %s\n", printable_value(json_array_get(details, i)).text);
    printf("   To do   %s\n", printable_member(cause, "remedy").text);
}

static void print_replica_memory(const json_t *summary)
{
    printf("Replica %s remembers since ", printable_member(summary, "replica").text);
    print_time(summary, "since");
    if (json_member(summary, "lastCall")) {
        printf("; the API server last called it at ");
        print_time(summary, "lastCall");
    }
    if (json_member(summary, "lastAdmission")) {
        printf("; its join gate was last called at ");
        print_time(summary, "lastAdmission");
    }
    const json_t *policy = json_member(summary, "policy");
    size_t rules = json_array_size(json_member(policy, "rules"));
    if (rules > 0)
        printf("; policy %.12s, rules for this cluster: %zu", printable_member(policy, "sha256").text, rules);
    puts(".");
}

static void print_diagnosis(const json_t *report, const char *cluster)
{
    const json_t *causes = json_member(report, "causes");
    if (json_array_size(causes) == 0)
        printf("bootgate sees nothing in cluster %s that would fail a join.\n", cluster);
    else
        printf("Why a join may have failed in cluster %s, the likeliest cause first:\n", cluster);
    for (size_t i = 0; i < json_array_size(causes); i++)
        print_cause(i + 1, json_array_get(causes, i));

    printf("\n`kubeadm join` stops before any review, and so leaves no trace here, if\n"
           "  the token is mistyped:           bootgate explain %s - --check-secret\n"
           "  bootstrapsigner is not running:  bootgate doctor\n\n",
           cluster);
    if (json_is_true(json_member(report, "moreTokens")))
        printf("Of the tokens that nobody presented, only the first %lld were checked; `bootgate tokens` has "
               "all.\n",
               count_member(report, "tokensChecked"));
    const json_t *summaries = json_member(report, "replicas");
    for (size_t i = 0; i < json_array_size(summaries); i++)
        print_replica_memory(json_array_get(summaries, i));
}

bool explain_cluster(struct replicas *replicas, const void *context)
{
    const struct explain_request *request = context;
    json_t *report = diagnose_cluster(replicas, request->cluster);
    if (!report)
        return false;
    bool ok = true;
    if (json_array_size(json_member(report, "replicas")) == 0)
        goto out;
    if (replicas->as_json) {
        ok = print_json(report, JSON_INDENT(2));
        putchar('\n');
    } else {
        print_diagnosis(report, request->cluster);
    }
    replicas_note_if_alone(replicas);
out:
    json_decref(report);
    return ok;
}
