/* `bootgate status`: a row for each cluster on each replica, and then what each replica is running with. */
#include "server/cli/query/merge.h"

#include <stdio.h>

static const struct flag status_flags[] = {QUERY_FLAGS};

static struct time_text format_contact_age(const json_t *cluster)
{
    json_int_t seconds = count_member(cluster, "contactAgeSeconds");
    if (!json_member(cluster, "contactAgeSeconds") || seconds > INT32_MAX)
        return (struct time_text){"never"};
    return duration_format(seconds * SECOND);
}

static void print_status_row(struct replicas *replicas, const struct replica *replica)
{
    const json_t *item = replica->item;
    if (replicas->rows == 0)
        printf("%-28s %-11s %7s %8s %8s  %-16s %s\n", "CLUSTER", "STATE", "TOKENS", "FOREVER", "CONTACT",
               "REPLICA", "CAUSE");
    replicas->rows++;
    printf("%-28s %-11s %7lld %8lld %8s  %-16s", printable_cluster(item, "name").text,
           printable_member(item, "state").text, count_member(item, "tokens"),
           count_member(item, "neverExpiring"), format_contact_age(item).text,
           printable_member(replica_reply(replica), "replica").text);
    if (json_member(item, "cause"))
        printf(" %s", printable_member(item, "cause").text);
    putchar('\n');
}

static bool print_status_item(struct replicas *replicas, const struct replica *replica)
{
    json_t *item = json_deep_copy(replica->item);
    bool ok = json_object_set(item, "replica", json_member(replica_reply(replica), "replica")) == 0;
    if (ok)
        ok = replicas_print_item(replicas, item);
    json_decref(item);
    return ok;
}

static bool print_cluster_status(struct replicas *replicas, void *context)
{
    (void)context;
    for (size_t i = 0; i < replicas->count; i++) {
        const struct replica *replica = &replicas->all[i];
        if (!replica->item)
            continue;
        if (!replicas->as_json)
            print_status_row(replicas, replica);
        else if (!print_status_item(replicas, replica))
            return false;
    }
    return true;
}

static void print_policy_status(const json_t *policy)
{
    if (!json_member(policy, "sha256")) {
        puts("  Policy: none");
        return;
    }
    printf("  Policy: sha256 %s, rules: %lld\n", printable_member(policy, "sha256").text,
           count_member(policy, "rules"));
    const json_t *unmatched = json_member(policy, "unmatchedRules");
    for (size_t i = 0; i < json_array_size(unmatched); i++) {
        const json_t *rule = json_array_get(unmatched, i);
        const json_t *patterns = json_member(rule, "clusters");
        printf("  The rule at line %lld matches no cluster:", count_member(rule, "line"));
        for (size_t j = 0; j < json_array_size(patterns); j++)
            printf(" %s", printable_value(json_array_get(patterns, j)).text);
        putchar('\n');
    }
}

static void print_replica_status(const json_t *summary)
{
    printf("\nReplica %s\n", printable_member(summary, "replica").text);
    print_policy_status(json_member(summary, "policy"));
    if (json_is_true(json_member(summary, "observe")))
        puts("  It runs with --observe, so every reply is a skip.");
    const json_t *failures = json_member(summary, "reloadFailures");
    for (size_t i = 0; i < json_array_size(failures); i++)
        printf("  Reload failed: %s\n", describe_reload_failure(json_array_get(failures, i)).text);
}

static bool policies_differ(const json_t *summaries)
{
    struct span first = json_text(json_member(json_array_get(summaries, 0), "policy"), "sha256");
    for (size_t i = 1; i < json_array_size(summaries); i++) {
        if (!span_equal(first, json_text(json_member(json_array_get(summaries, i), "policy"), "sha256")))
            return true;
    }
    return false;
}

static bool query_status(struct replicas *replicas, const void *context)
{
    (void)context;
    bool ok = false;
    json_t *summaries = json_array();
    if (!replicas_each(replicas, "/clusters", "name", print_cluster_status, NULL))
        goto out;
    for (size_t i = 0; i < replicas->count; i++) {
        if (!replica_reply(&replicas->all[i]))
            continue;
        if (json_array_append_new(summaries, replica_summary(&replicas->all[i])) != 0)
            goto out;
    }
    if (!replicas_end_list(replicas, "No clusters.", summaries))
        goto out;
    for (size_t i = 0; i < json_array_size(summaries); i++) {
        if (!replicas->as_json)
            print_replica_status(json_array_get(summaries, i));
    }
    if (!replicas->as_json && policies_differ(summaries))
        puts("\nThe replicas have different policies, so their answers may differ.");
    replicas_note_missing_clusters(replicas);
    replicas_note_if_alone(replicas);
    ok = true;
out:
    json_decref(summaries);
    return ok;
}

static enum outcome run_status(const struct arguments *arguments, struct problem *problem)
{
    return replicas_run(arguments, query_status, NULL, problem);
}

const struct command status_command = {
    .name = "status",
    .operands = "",
    .summary = "Show each cluster's cache, and the policy, on a running server",
    .flags = status_flags,
    .flag_count = COUNT_OF(status_flags),
    .run = run_status,
};
