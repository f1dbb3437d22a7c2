#include "server/cli/doctor/checks.h"

#include "auth/base/printable.h"
#include "cache/store/cluster.h"
#include "server/cli/certificate.h"
#include "server/tls/identity.h"

#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>

#define RENEW "Run `bootgate init DIR --renew`, and copy the files as it says."
#define USE_INIT "Use the folder that `bootgate init DIR --cluster NAME` writes for this cluster."

static const struct connection_remedies remedies = {
    .wrong_ca = "Copy ca.crt from the init folder that bootgate's server.crt came from.",
    .wrong_name =
        "Call one of those names, or add this one with `bootgate init DIR --renew --host HOST` and give\n"
        "bootgate the new server.crt and server.key.",
    .expired = RENEW,
};

/* Takes "/clusters/NAME/authenticate" or "/authenticate" off the end of a URL. A proxy may add a prefix. */
static bool take_cluster(struct span url, struct span *cluster)
{
    if (!span_take_suffix(&url, "/authenticate"))
        return false;
    const char *slash = memrchr(url.data, '/', url.size);
    struct span before = {url.data, slash ? (size_t)(slash - url.data) : 0};
    *cluster = SPAN(DEFAULT_CLUSTER);
    if (span_take_suffix(&before, "/clusters"))
        *cluster = (struct span){slash + 1, (size_t)(url.data + url.size - slash - 1)};
    return cluster_name_valid(*cluster);
}

static bool check_path(struct report *report, const struct endpoint *endpoint, struct span *cluster)
{
    const char *url = buffer_text(&endpoint->server);
    if (!endpoint->is_https) {
        report_trouble(report, GRADE_FAIL, "path", USE_INIT,
                       "over http:// an API server drops its certificate and sends tokens in clear");
        return false;
    }
    if (!take_cluster(span_of(url), cluster)) {
        report_trouble(report, GRADE_FAIL, "path", "End the server's URL with /clusters/NAME/authenticate.",
                       "%s is not where reviews go", url);
        return false;
    }
    report_ok(report, "path", "%s is for the cluster %.*s", url, (int)cluster->size, cluster->data);
    return true;
}

struct identities {
    char last[512];
    unsigned count;
};

static bool note_identity(void *context, int type, struct span name, struct problem *problem)
{
    (void)problem;
    struct identities *identities = context;
    struct span rest = name;
    if (type == GEN_URI && span_take_prefix(&rest, IDENTITY_SCHEME)) {
        printable_write(identities->last, sizeof identities->last, name, CONCEAL_TOKENS);
        identities->count++;
    }
    return true;
}

static void check_identity(struct report *report, const struct endpoint *endpoint, struct span cluster)
{
    struct problem problem;
    struct identities found = {0};
    X509 *certificate = pem_read_leaf(buffer_span(&endpoint->certificate), &problem);
    bool has_one = certificate && certificate_each_name(certificate, note_identity, &found, &problem) &&
                   found.count == 1;
    struct span name = span_of(found.last);
    if (!certificate)
        report_trouble(report, GRADE_FAIL, "identity", USE_INIT, "the kubeconfig has no client certificate");
    else if (!has_one)
        report_trouble(report, GRADE_FAIL, "identity", USE_INIT,
                       "the client certificate has %u " IDENTITY_SCHEME " URIs, and must have one",
                       found.count);
    else if (span_is(name, IDENTITY_OPERATOR))
        report_trouble(report, GRADE_WARN, "identity", USE_INIT,
                       "this is the operator's certificate, which opens every cluster's tokens to this one");
    else if (!span_take_prefix(&name, IDENTITY_CLUSTERS) || !span_equal(name, cluster))
        report_trouble(report, GRADE_FAIL, "identity", USE_INIT,
                       "another cluster's certificate: it is for %s, but the path is for %.*s", found.last,
                       (int)cluster.size, cluster.data);
    else
        report_ok(report, "identity", "%s", found.last);
    X509_free(certificate);
}

static const char *refusal_remedy(long status)
{
    switch (status) {
    case 401:
        return "The client certificate must be current, meant for a client, signed by bootgate's "
               "--client-ca-file and\n"
               "not in --deny-callers. Any load balancer must pass TCP through.";
    case 403:
        return USE_INIT;
    case 404:
        return "Compare the name with `bootgate status`. A discovered cluster is named NAMESPACE:NAME.";
    default:
        return UNEXPECTED_REPLY;
    }
}

static bool check_review(struct report *report, const struct client *client)
{
    const json_t *reply = client->json.root;
    struct span message = json_text(reply, "message");
    if (client->status != 200)
        report_trouble(report, GRADE_FAIL, "review", refusal_remedy(client->status), "HTTP %ld: %.*s",
                       client->status, (int)message.size, message.data);
    else if (!span_is(json_text(reply, "kind"), "TokenReview") || !client_header(client, "X-Bootgate-Reason"))
        report_trouble(report, GRADE_FAIL, "review", UNEXPECTED_REPLY, "the reply is not from bootgate");
    else if (json_is_true(json_member(json_member(reply, "status"), "authenticated")))
        report_trouble(report, GRADE_FAIL, "review", UNEXPECTED_REPLY, "a random token was granted");
    else {
        report_ok(report, "review", "answered, with the reason %s",
                  client_header(client, "X-Bootgate-Reason"));
        return true;
    }
    return false;
}

/* The inventory is beside the review's path. Unlike a review, it tells the truth under --observe. */
static bool ask_inventory(const struct endpoint *webhook, struct span cluster, struct endpoint *inventory,
                          struct client *client, struct problem *problem)
{
    struct span root = buffer_span(&webhook->server);
    char path[CLUSTER_NAME_LONGEST + 64];
    (void)snprintf(path, sizeof path, "/clusters/%.*s", (int)cluster.size, cluster.data);
    (void)span_take_suffix(&root, "/authenticate");
    (void)span_take_suffix(&root, path);
    (void)snprintf(path, sizeof path, "/clusters/%.*s/tokens?limit=1", (int)cluster.size, cluster.data);
    return derive_endpoint(inventory, webhook, root, true, problem) &&
           client_open(client, inventory, problem) && client_request(client, path, NULL, problem) &&
           (client->status == 200 || problem_set(problem, "the inventory answered HTTP %ld", client->status));
}

static void report_cache(struct report *report, const json_t *inventory)
{
    struct span state = json_text(inventory, "state");
    struct span cause = json_text(inventory, "cause");
    if (span_is(state, "live"))
        report_ok(report, "cache", "live on the replica %s",
                  excerpt_of(json_text(inventory, "replica")).text);
    else
        report_trouble(
            report, GRADE_FAIL, "cache",
            "Joins fail until it is live. Run `bootgate doctor --kubeconfig` with the kubeconfig that\n"
            "bootgate has for this cluster.",
            "%s: %.*s", excerpt_of(state).text, (int)cause.size, cause.data);
    if (json_is_true(json_member(inventory, "observe")))
        report_trouble(report, GRADE_WARN, "observe",
                       "Keep --enable-bootstrap-token-auth on until you have removed --observe.",
                       "bootgate is only observing, and grants nothing");
}

static void check_cache(struct report *report, const struct endpoint *webhook, struct span cluster)
{
    struct problem problem;
    struct client client = {0};
    struct endpoint *inventory = endpoint_create();
    if ((inventory || problem_no_memory(&problem)) &&
        ask_inventory(webhook, cluster, inventory, &client, &problem))
        report_cache(report, client.json.root);
    else
        report_trouble(report, GRADE_FAIL, "cache", "Run `bootgate status`, and read bootgate's log.", "%s",
                       problem.text);
    client_close(&client);
    endpoint_free(inventory);
}

/* Only a well-formed token reaches the cache. Its ID says in the audit log who asked. */
static void write_probe(char *body, size_t size)
{
    unsigned long long secret = 0;
    if (RAND_bytes((unsigned char *)&secret, sizeof secret) != 1)
        secret = 0;
    (void)snprintf(body, size,
                   "{\"apiVersion\":\"authentication.k8s.io/v1\",\"kind\":\"TokenReview\","
                   "\"spec\":{\"token\":\"doctor.%016llx\"}}",
                   secret);
}

void check_webhook(struct report *report, const struct endpoint *endpoint)
{
    struct span cluster;
    if (!check_path(report, endpoint, &cluster))
        return;
    check_identity(report, endpoint, cluster);
    if (endpoint->certificate.size > 0)
        check_expiry(report, "client certificate", buffer_span(&endpoint->certificate), false, RENEW);
    if (endpoint->ca.size > 0)
        check_expiry(report, "CA", buffer_span(&endpoint->ca), true,
                     "Replace the CA: see Operations in the manual.");

    char probe[256];
    write_probe(probe, sizeof probe);
    struct client client;
    if (check_connection(report, "connection", &remedies, &client, endpoint, "", probe)) {
        report_ok(report, "connection", "the server's certificate has the right CA and name");
        check_expiry(report, "server certificate", served_certificate(&client), false, RENEW);
        if (check_review(report, &client))
            check_cache(report, endpoint, cluster);
    }
    client_close(&client);
}
