/* `bootgate tokens`: a row for each of a cluster's tokens, with what it would get now. */
#include "cache/store/cluster.h"
#include "server/cli/ask/merge.h"

#include <stdio.h>

#define ROW "%-6s  %-7s  %-20s  %-20s  %-20s  %-18s  %s\n"

static bool print_row(const json_t *token)
{
    struct buffer codes = buffer_with_limit(64 * KIB);
    const json_t *findings = json_member(token, "findings");
    const char *no_expiry = "-";
    for (size_t i = 0; i < json_array_size(findings); i++) {
        struct shown code = show(json_array_get(findings, i), "code");
        buffer_printf(&codes, "%s%s", i > 0 ? "," : "", code.text);
        no_expiry = span_is(span_of(code.text), "never-expires") ? "never" : no_expiry;
    }
    bool whole = buffer_ok(&codes);
    printf(ROW, show(token, "id").text, show(token, "answer").text, show(token, "reason").text,
           json_member(token, "expires") ? show(token, "expires").text : no_expiry,
           json_member(token, "lastGranted") ? show(token, "lastGranted").text : "-",
           codes.size > 0 ? buffer_text(&codes) : "-", show(token, "description").text);
    buffer_free(&codes);
    return whole;
}

static bool print_token(struct replicas *replicas)
{
    if (replicas->rows == 0 && !replicas->as_json)
        printf(ROW, "ID", "ANSWER", "REASON", "EXPIRES", "LAST GRANTED", "FINDINGS", "DESCRIPTION");
    json_t *token = merge_token(replicas);
    bool whole =
        token && (replicas->as_json ? print_json_item(token, replicas->rows == 0) : print_row(token));
    json_decref(token);
    return whole;
}

/* An empty list from a cache that is not live must not read as "no tokens". */
static void print_caveats(const struct replicas *replicas)
{
    for (size_t i = 0; i < replicas->count; i++) {
        const json_t *reply = replica_reply(&replicas->all[i]);
        if (!reply)
            continue;
        if (!span_is(json_text(reply, "state"), "live"))
            (void)fprintf(stderr, "The cache on %s is %s, so this list may be wrong: %s\n",
                          show(reply, "replica").text, show(reply, "state").text, show(reply, "cause").text);
        if (json_is_true(json_member(reply, "observe")))
            (void)fprintf(stderr, "%s runs with --observe, so these answers are a preview.\n",
                          show(reply, "replica").text);
        if (!replicas->as_json)
            printf("History on %s since %s.\n", show(reply, "replica").text, show(reply, "since").text);
    }
}

static bool ask(struct replicas *replicas, const char *cluster_path, const struct arguments *arguments)
{
    (void)arguments;
    char path[2 * CLUSTER_NAME_LONGEST];
    (void)snprintf(path, sizeof path, "%s/tokens", cluster_path);
    if (!replicas_each(replicas, path, "id", print_token))
        return false;
    replicas_end_list(replicas, "No tokens.");
    print_caveats(replicas);
    return true;
}

static enum outcome run(const struct arguments *arguments, struct problem *problem)
{
    return replicas_run(arguments, ask, problem);
}

const struct command tokens_command = {
    "tokens", "CLUSTER", "List a cluster's tokens, and what each would get now", ask_flags, ASK_FLAG_COUNT, 1,
    1,        run};
