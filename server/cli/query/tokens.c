/* `bootgate tokens`: a row for each token of a cluster or of the fleet, with what it would get now. */
#include "server/cli/query/causes.h"
#include "server/cli/query/merge.h"

#include <stdio.h>

#define CLUSTER_COLUMN "%-28s  "
#define TOKEN_COLUMNS "%-6s  %-7s  %-20s  %-20s  %-20s  %-41s  %-18s  %s\n"

enum {
    FLAG_ALL = QUERY_FLAG_COUNT
};
static const struct flag tokens_flags[] = {
    QUERY_FLAGS,
    [FLAG_ALL] = {.name = "all", .help = "every cluster's tokens, in place of CLUSTER"},
};

struct token_listing {
    const char *cluster;
    bool whole_fleet;
};

static struct printable_text member_or_dash(const json_t *object, const char *key)
{
    if (!json_member(object, key))
        return (struct printable_text){"-"};
    return printable_member(object, key);
}

static struct printable_text format_expiry(const json_t *token)
{
    if (token_finding(token, "never-expires"))
        return (struct printable_text){"never"};
    return member_or_dash(token, "expires");
}

static struct printable_text format_last_refusal(const json_t *token)
{
    struct printable_text shown = {"-"};
    const json_t *refusal = json_member(token, "lastRefused");
    if (refusal)
        (void)snprintf(shown.text, sizeof shown.text, "%.64s %.64s", printable_member(refusal, "time").text,
                       printable_member(refusal, "reason").text);
    return shown;
}

static bool print_token_row(const json_t *token)
{
    struct buffer codes = buffer_with_limit(64 * KIB);
    const json_t *findings = json_member(token, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (i > 0)
            buffer_append_text(&codes, ",");
        buffer_append_text(&codes, printable_member(json_array_get(findings, i), "code").text);
    }
    if (codes.size == 0)
        buffer_append_text(&codes, "-");
    bool ok = buffer_ok(&codes);
    printf(TOKEN_COLUMNS, printable_member(token, "id").text, printable_member(token, "answer").text,
           printable_member(token, "reason").text, format_expiry(token).text,
           member_or_dash(token, "lastGranted").text, format_last_refusal(token).text, buffer_text(&codes),
           printable_member(token, "description").text);
    buffer_free(&codes);
    return ok;
}

static bool print_listed_token(struct replicas *replicas, const struct token_listing *listing, json_t *token)
{
    if (replicas->as_json) {
        if (json_object_set_new(token, "cluster", json_string(listing->cluster)) != 0)
            return false;
        return replicas_print_item(replicas, token);
    }
    if (replicas->rows == 0) {
        if (listing->whole_fleet)
            printf(CLUSTER_COLUMN, "CLUSTER");
        printf(TOKEN_COLUMNS, "ID", "ANSWER", "REASON", "EXPIRES", "LAST GRANTED", "LAST REFUSED", "FINDINGS",
               "DESCRIPTION");
    }
    replicas->rows++;
    if (listing->whole_fleet)
        printf(CLUSTER_COLUMN, listing->cluster);
    return print_token_row(token);
}

static bool visit_listed_token(struct replicas *replicas, void *listing)
{
    json_t *token = merge_token(replicas);
    if (!token)
        return false;
    bool ok = print_listed_token(replicas, listing, token);
    json_decref(token);
    return ok;
}

static bool list_cluster_tokens(struct replicas *replicas, struct token_listing listing)
{
    if (!replicas_each(replicas, cluster_path(listing.cluster, "tokens").text, "id", visit_listed_token,
                       &listing))
        return false;
    /* An empty list from a cache that is not live must not read as "no tokens". */
    for (size_t i = 0; i < replicas->count; i++) {
        const json_t *reply = replica_reply(&replicas->all[i]);
        if (reply && !span_is(json_text(reply, "state"), "live"))
            (void)fprintf(stderr, "The cache of %s on %s is %s, so this list may be wrong: %s\n",
                          listing.cluster, printable_member(reply, "replica").text,
                          printable_member(reply, "state").text, printable_member(reply, "cause").text);
    }
    return true;
}

static bool list_fleet_tokens(struct replicas *replicas)
{
    bool ok = false;
    json_t *names = json_array();
    if (!replicas_list_clusters(replicas, names))
        goto out;
    replicas_note_missing_clusters(replicas);

    /* A cluster may go while the others are listed, and a new one reaches each replica at its own time. */
    for (size_t i = 0; i < replicas->count; i++)
        replicas->all[i].may_lack_path = true;
    for (size_t i = 0; i < json_array_size(names); i++) {
        struct token_listing listing = {json_string_value(json_array_get(names, i)), .whole_fleet = true};
        if (!list_cluster_tokens(replicas, listing))
            goto out;
    }
    ok = true;
out:
    json_decref(names);
    return ok;
}

/* The cluster is NULL for the whole fleet. */
static bool query_tokens(struct replicas *replicas, const void *cluster)
{
    bool listed;
    if (cluster)
        listed = list_cluster_tokens(replicas, (struct token_listing){.cluster = cluster});
    else
        listed = list_fleet_tokens(replicas);
    if (!listed)
        return false;
    if (!replicas_end_list(replicas, "No tokens.", NULL))
        return false;
    for (size_t i = 0; i < replicas->count; i++) {
        const json_t *reply = replica_reply(&replicas->all[i]);
        if (json_is_true(json_member(reply, "observe")))
            (void)fprintf(stderr, "%s runs with --observe, so these answers are a preview.\n",
                          printable_member(reply, "replica").text);
        if (reply && cluster && !replicas->as_json)
            printf("History on %s since %s.\n", printable_member(reply, "replica").text,
                   printable_member(reply, "since").text);
    }
    replicas_note_if_alone(replicas);
    return true;
}

static enum outcome run_tokens(const struct arguments *arguments, struct problem *problem)
{
    const char *cluster = NULL;
    if (arguments->operand_count > 0)
        cluster = arguments->operands[0];
    bool whole_fleet = argument(arguments, FLAG_ALL) != NULL;
    if (whole_fleet == (cluster != NULL)) {
        problem_set(problem, "give either CLUSTER or --all");
        return OUTCOME_USAGE;
    }
    return replicas_run(arguments, query_tokens, cluster, problem);
}

const struct command tokens_command = {
    .name = "tokens",
    .operands = "CLUSTER|--all",
    .summary = "List tokens, what each would get now, and its last refusal",
    .flags = tokens_flags,
    .flag_count = COUNT_OF(tokens_flags),
    .most_operands = 1,
    .run = run_tokens,
};
