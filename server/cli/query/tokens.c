/* `bootgate tokens`: a row for each of a cluster's tokens, with what it would get now. */
#include "cache/store/cluster.h"
#include "server/cli/query/merge.h"

#include <stdio.h>
#include <string.h>

#define ROW "%-6s  %-7s  %-20s  %-20s  %-20s  %-18s  %s\n"

static bool print_token_row(const json_t *token)
{
    struct buffer codes = buffer_with_limit(64 * KIB);
    const json_t *findings = json_member(token, "findings");
    const char *no_expiry = "-";
    for (size_t i = 0; i < json_array_size(findings); i++) {
        struct printable_text code = printable_member(json_array_get(findings, i), "code");
        buffer_printf(&codes, "%s%s", i > 0 ? "," : "", code.text);
        if (strcmp(code.text, "never-expires") == 0)
            no_expiry = "never";
    }
    bool ok = buffer_ok(&codes);
    printf(ROW, printable_member(token, "id").text, printable_member(token, "answer").text,
           printable_member(token, "reason").text,
           json_member(token, "expires") ? printable_member(token, "expires").text : no_expiry,
           json_member(token, "lastGranted") ? printable_member(token, "lastGranted").text : "-",
           codes.size > 0 ? buffer_text(&codes) : "-", printable_member(token, "description").text);
    buffer_free(&codes);
    return ok;
}

static bool print_token(struct replicas *replicas)
{
    if (replicas->rows == 0 && !replicas->as_json)
        printf(ROW, "ID", "ANSWER", "REASON", "EXPIRES", "LAST GRANTED", "FINDINGS", "DESCRIPTION");
    json_t *token = merge_token(replicas);
    if (!token)
        return false;
    bool ok;
    if (replicas->as_json)
        ok = print_json_item(token, replicas->rows == 0);
    else
        ok = print_token_row(token);
    json_decref(token);
    return ok;
}

/* An empty list from a cache that is not live must not read as "no tokens". */
static void print_list_caveats(const struct replicas *replicas)
{
    for (size_t i = 0; i < replicas->count; i++) {
        const json_t *reply = replica_reply(&replicas->all[i]);
        if (!reply)
            continue;
        if (!span_is(json_text(reply, "state"), "live"))
            (void)fprintf(stderr, "The cache on %s is %s, so this list may be wrong: %s\n",
                          printable_member(reply, "replica").text, printable_member(reply, "state").text,
                          printable_member(reply, "cause").text);
        if (json_is_true(json_member(reply, "observe")))
            (void)fprintf(stderr, "%s runs with --observe, so these answers are a preview.\n",
                          printable_member(reply, "replica").text);
        if (!replicas->as_json)
            printf("History on %s since %s.\n", printable_member(reply, "replica").text,
                   printable_member(reply, "since").text);
    }
}

static bool query_tokens(struct replicas *replicas, const char *cluster_path,
                         const struct arguments *arguments)
{
    (void)arguments;
    char path[2 * CLUSTER_NAME_LONGEST];
    (void)snprintf(path, sizeof path, "%s/tokens", cluster_path);
    if (!replicas_each(replicas, path, "id", print_token))
        return false;
    replicas_end_list(replicas, "No tokens.");
    print_list_caveats(replicas);
    return true;
}

static enum outcome run_tokens(const struct arguments *arguments, struct problem *problem)
{
    return replicas_run(arguments, query_tokens, problem);
}

const struct command tokens_command = {
    .name = "tokens",
    .operands = "CLUSTER",
    .summary = "List a cluster's tokens, and what each would get now",
    .flags = query_flags,
    .flag_count = QUERY_FLAG_COUNT,
    .least_operands = 1,
    .most_operands = 1,
    .run = run_tokens,
};
