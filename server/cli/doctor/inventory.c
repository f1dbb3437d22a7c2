/* What bootgate's inventory says of itself. Under --observe a review is always a skip, so only the inventory
 * shows the state of the cache. */
#include "server/cli/doctor/checks.h"

#include "auth/base/printable.h"
#include "cache/files/file_set.h"
#include "cache/store/cluster.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define CHECK_CLUSTER \
    "Run `bootgate doctor --kubeconfig` with the kubeconfig that bootgate has for this cluster."
#define NOT_LIVE "Joins may wait or fail until it is live.\n" CHECK_CLUSTER
#define USE_OWN_FOLDER "Give --dir the folder that `bootgate init` wrote for this server."

enum {
    PATH_SIZE = CLUSTER_NAME_LONGEST + 64,
    RULE_LIMIT = 64 * KIB,
};

/* A connection to the inventory, under one certificate. */
struct inventory_caller {
    struct endpoint *endpoint;
    struct client client;
};

static bool read_operator_file(const char *folder, const char *name, struct buffer *out,
                               struct problem *problem)
{
    char path[PATH_MAX + NAME_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return file_read(NULL, path, out, problem);
}

/* Uses the operator's certificate from init_folder, or the webhook's own where that is NULL. Close the
 * caller, whatever the result. */
static bool inventory_caller_open(struct inventory_caller *caller, const struct reviewed_webhook *webhook,
                                  const char *init_folder, struct problem *problem)
{
    /* The inventory's URL has the same prefix as the review's. */
    struct span root = buffer_span(&webhook->endpoint->server);
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "/clusters/%.*s", (int)webhook->cluster.size, webhook->cluster.data);
    (void)span_take_suffix(&root, "/authenticate");
    (void)span_take_suffix(&root, path);

    caller->endpoint = endpoint_create();
    if (!caller->endpoint)
        return problem_no_memory(problem);
    if (init_folder) {
        if (!read_operator_file(init_folder, "operator.crt", &caller->endpoint->certificate, problem))
            return false;
        if (!read_operator_file(init_folder, "operator.key", &caller->endpoint->key, problem))
            return false;
    }
    if (!derive_endpoint(caller->endpoint, webhook->endpoint, root, init_folder == NULL, problem))
        return false;
    return client_open(&caller->client, caller->endpoint, problem);
}

static void inventory_caller_close(struct inventory_caller *caller)
{
    client_close(&caller->client);
    endpoint_free(caller->endpoint);
}

static bool inventory_get(struct client *client, const char *path, struct problem *problem)
{
    if (!client_request(client, path, NULL, problem))
        return false;
    if (client->status == 200)
        return true;
    struct span message = json_text(client->json.root, "message");
    return problem_set(problem, "the inventory answered HTTP %ld: %.*s", client->status, (int)message.size,
                       message.data);
}

static void report_cache(struct report *report, const json_t *inventory)
{
    struct span state = json_text(inventory, "state");
    struct span cause = json_text(inventory, "cause");
    struct excerpt replica = excerpt_of(json_text(inventory, "replica"));
    if (!span_is(state, "live"))
        report_trouble(report, GRADE_FAIL, "cache", NOT_LIVE, "%s: %.*s", excerpt_of(state).text,
                       (int)cause.size, cause.data);
    else if (cause.size > 0)
        report_trouble(report, GRADE_WARN, "cache", "It will go stale if this lasts.\n" CHECK_CLUSTER,
                       "live on the replica %s, but %.*s", replica.text, (int)cause.size, cause.data);
    else
        report_ok(report, "cache", "live on the replica %s", replica.text);
}

/* Returns the value as JSON text, which lives in the buffer. */
static const char *json_shown(struct buffer *text, const json_t *value)
{
    *text = buffer_with_limit(RULE_LIMIT);
    json_append(text, value, JSON_ENCODE_ANY);
    if (!buffer_ok(text))
        return "(too long to show)";
    return buffer_text(text);
}

static void report_policy(struct report *report, const json_t *inventory)
{
    const json_t *policy = json_member(inventory, "policy");
    if (!policy) {
        report_ok(report, "policy", "the server reports none");
        return;
    }
    const json_t *rules = json_member(policy, "rules");
    if (json_array_size(rules) == 0) {
        report_trouble(
            report, GRADE_WARN, "policy",
            "If it should limit this cluster, add the cluster's name to a rule's `clusters`. A static "
            "pod's cluster is named default.",
            "sha256 %s; no rule matches this cluster", json_text(policy, "sha256").data);
        return;
    }
    report_ok(report, "policy", "sha256 %s; rules for this cluster: %zu", json_text(policy, "sha256").data,
              json_array_size(rules));
    for (size_t i = 0; i < json_array_size(rules); i++) {
        struct buffer text;
        report_ok(report, "rule", "%s", json_shown(&text, json_array_get(rules, i)));
        buffer_free(&text);
    }
}

static void report_observe(struct report *report, const json_t *inventory)
{
    if (json_is_true(json_member(inventory, "observe")))
        report_trouble(report, GRADE_WARN, "observe",
                       "Keep --enable-bootstrap-token-auth on until you have removed --observe.",
                       "bootgate is only observing, and grants nothing");
    else
        report_ok(report, "observe", "off");
}

/* Has bootgate read a Node as the join gate would. That matters only once the gate is in use. */
static void check_node_read(struct report *report, struct client *client, struct span cluster)
{
    static const char check[] = "node read";
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "/clusters/%.*s/gate", (int)cluster.size, cluster.data);
    struct problem problem;
    if (!inventory_get(client, path, &problem)) {
        report_trouble(report, GRADE_UNKNOWN, check, "The join gate needs bootgate 0.2.0 or later.", "%s",
                       problem.text);
        return;
    }
    const json_t *gate = client->json.root;
    const char *cause = json_text(gate, "cause").data;
    if (json_is_true(json_member(gate, "nodesReadable"))) {
        report_ok(report, check, "bootgate can read Nodes, as the join gate must");
        return;
    }
    if (json_is_true(json_member(gate, "noAPIServer"))) {
        report_trouble(report, GRADE_WARN, check,
                       "To protect existing Nodes, serve this cluster from a kubeconfig.", "%s", cause);
        return;
    }
    report->nodes_unreadable = true;
    if (json_member(gate, "lastAdmission"))
        report_trouble(report, GRADE_FAIL, check, GRANT_GET_NODES,
                       "the join gate is in use, and can't read Nodes: %s", cause);
    else
        report_trouble(report, GRADE_WARN, check, GRANT_GET_NODES,
                       "the join gate, if it is on, can't read Nodes: %s", cause);
}

/* A proxy may also answer 403, so the server's own words are looked for. */
static bool refused_as_earlier_cluster(const struct client *client)
{
    if (client->status != 403)
        return false;
    return strstr(json_text(client->json.root, "message").data, "kubeconfig Secret") != NULL;
}

/* Returns false where the certificate is too old for the inventory, and then reports nothing. */
static bool check_cluster_inventory(struct report *report, const struct reviewed_webhook *webhook,
                                    const char *init_folder)
{
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "/clusters/%.*s/tokens?limit=1", (int)webhook->cluster.size,
                   webhook->cluster.data);
    struct problem problem;
    struct inventory_caller caller = {0};
    bool answered = inventory_caller_open(&caller, webhook, init_folder, &problem);
    if (answered)
        answered = inventory_get(&caller.client, path, &problem);
    bool too_old = refused_as_earlier_cluster(&caller.client);
    if (answered) {
        report_cache(report, caller.client.json.root);
        report_observe(report, caller.client.json.root);
        report_policy(report, caller.client.json.root);
        if (span_is(json_text(caller.client.json.root, "state"), "live")) {
            report->webhook_can_grant = !json_is_true(json_member(caller.client.json.root, "observe"));
            check_node_read(report, &caller.client, webhook->cluster);
        }
    } else if (!too_old) {
        report_trouble(report, GRADE_FAIL, "cache", "Run `bootgate status`, and read bootgate's log.", "%s",
                       problem.text);
    }
    inventory_caller_close(&caller);
    return !too_old;
}

static void report_reload_failures(struct report *report, const json_t *failures)
{
    if (json_array_size(failures) == 0)
        report_ok(report, "reload", "the server reports no file whose last reload failed");
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);
        report_trouble(
            report, GRADE_WARN, "reload",
            "That change is not in force, and bootgate may not start again until the file is corrected.",
            "%s %s: %s", json_text(failure, "kind").data, json_text(failure, "source").data,
            json_text(failure, "message").data);
    }
}

static void report_unmatched_rules(struct report *report, const json_t *rules)
{
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        struct buffer text;
        report_trouble(
            report, GRADE_WARN, "unmatched rule",
            "Compare its patterns with `bootgate status`. A discovered cluster is named NAMESPACE:NAME.",
            "the policy's rule at line %.0f matches no cluster: %s",
            json_number_value(json_member(rule, "line")), json_shown(&text, json_member(rule, "clusters")));
        buffer_free(&text);
    }
}

/* Returns whether the server accepted the certificate as an operator's. */
static bool check_fleet_inventory(struct report *report, const struct reviewed_webhook *webhook,
                                  const char *init_folder)
{
    struct problem problem;
    struct inventory_caller caller = {0};
    bool answered = inventory_caller_open(&caller, webhook, init_folder, &problem);
    if (answered)
        answered = inventory_get(&caller.client, "/clusters?limit=1", &problem);
    if (answered) {
        const json_t *fleet = caller.client.json.root;
        report_unmatched_rules(report, json_member(json_member(fleet, "policy"), "unmatchedRules"));
        report_reload_failures(report, json_member(fleet, "reloadFailures"));
    } else {
        report_trouble(report, GRADE_FAIL, "operator", USE_OWN_FOLDER, "%s", problem.text);
    }
    inventory_caller_close(&caller);
    return answered;
}

void check_inventory(struct report *report, const struct reviewed_webhook *webhook, const char *init_folder)
{
    bool cache_checked = check_cluster_inventory(report, webhook, NULL);
    if (!cache_checked)
        report_trouble(
            report, GRADE_WARN, "inventory",
            "Joins are not affected. To see the cache and the policy, issue this cluster a new certificate,\n"
            "or add --dir to ask as the operator.",
            "the client certificate is older than the cluster's kubeconfig Secret, so it may only ask for "
            "reviews");

    bool operator_accepted = false;
    if (init_folder || webhook->is_operator)
        operator_accepted = check_fleet_inventory(report, webhook, init_folder);
    if (!cache_checked && operator_accepted)
        cache_checked = check_cluster_inventory(report, webhook, init_folder);

    /* With no inventory to read, a failed review still shows that the cache is not live. */
    if (!cache_checked && webhook->failure.size > 0)
        report_trouble(report, GRADE_FAIL, "cache", NOT_LIVE, "%.*s", (int)webhook->failure.size,
                       webhook->failure.data);
}
