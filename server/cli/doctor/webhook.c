#include "server/cli/doctor/checks.h"

#include "cache/clock.h"
#include "cache/files/pem.h"
#include "cache/store/cluster.h"
#include "server/tls/identity.h"

#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define RENEW "Run `bootgate init DIR --renew`, and copy the files as it says."
#define USE_INIT "Use the folder that `bootgate init DIR --cluster NAME` writes for this cluster."

static const struct connection_remedies remedies = {
    .wrong_ca = "Copy ca.crt from the init folder that bootgate's server.crt came from.",
    .wrong_name =
        "Call one of those names, or add this one with `bootgate init DIR --renew --host HOST` and give\n"
        "bootgate the new server.crt and server.key.",
    .expired = RENEW,
};

/* The URL must end with /clusters/NAME/authenticate or /authenticate. A proxy may add a prefix. */
static bool cluster_of_review_url(struct span url, struct span *cluster)
{
    if (!span_take_suffix(&url, "/authenticate"))
        return false;
    *cluster = SPAN(DEFAULT_CLUSTER);
    const char *slash = memrchr(url.data, '/', url.size);
    if (!slash)
        return true;
    struct span before_slash = {url.data, (size_t)(slash - url.data)};
    if (!span_take_suffix(&before_slash, "/clusters"))
        return true;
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
    if (!cluster_of_review_url(span_of(url), cluster)) {
        report_trouble(report, GRADE_FAIL, "path", "End the server's URL with /clusters/NAME/authenticate.",
                       "%s is not where reviews go", url);
        return false;
    }
    report_ok(report, "path", "%s is for the cluster %.*s", url, (int)cluster->size, cluster->data);
    return true;
}

/* Reads the identity with the server's own code, so that doctor and the server can't disagree. */
static bool read_identity_claim(const X509 *certificate, struct identity_claim *claim)
{
    bool ok = false;
    gnutls_x509_crt_t parsed = NULL;
    unsigned char *der = NULL;
    int size = i2d_X509(certificate, &der);
    if (size <= 0)
        goto out;
    if (gnutls_x509_crt_init(&parsed) < 0)
        goto out;
    if (gnutls_x509_crt_import(parsed, &(gnutls_datum_t){der, (unsigned)size}, GNUTLS_X509_FMT_DER) < 0)
        goto out;
    ok = identity_from_certificate(parsed, claim);
out:
    gnutls_x509_crt_deinit(parsed);
    OPENSSL_free(der);
    return ok;
}

/* Returns the role that the certificate claims. */
static enum role check_identity(struct report *report, const struct endpoint *endpoint, struct span cluster)
{
    struct problem problem;
    X509 *certificate = pem_read_leaf(buffer_span(&endpoint->certificate), &problem);
    if (!certificate) {
        report_trouble(report, GRADE_FAIL, "identity", USE_INIT, "the kubeconfig has no client certificate");
        return ROLE_NONE;
    }
    struct identity_claim claim = {0};
    bool readable = read_identity_claim(certificate, &claim);
    X509_free(certificate);

    if (!readable)
        report_trouble(report, GRADE_FAIL, "identity", USE_INIT,
                       "the client certificate's names can't be read");
    else if (claim.uri_count != 1)
        report_trouble(report, GRADE_FAIL, "identity", USE_INIT,
                       "the client certificate has %u " IDENTITY_SCHEME " URIs, and must have one",
                       claim.uri_count);
    else if (claim.identity.role == ROLE_OPERATOR)
        report_trouble(report, GRADE_WARN, "identity", USE_INIT,
                       "this is the operator's certificate, which opens every cluster's tokens to this one");
    else if (!span_is(cluster, identity_cluster(&claim.identity)))
        report_trouble(report, GRADE_FAIL, "identity", USE_INIT,
                       "another cluster's certificate: it is for %s, but the path is for %.*s",
                       claim.last_uri, (int)cluster.size, cluster.data);
    else
        report_ok(report, "identity", "%s", claim.last_uri);
    return claim.identity.role;
}

static const char *remedy_for_status(long status)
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
    if (client->status != 200) {
        struct span message = json_text(reply, "message");
        report_trouble(report, GRADE_FAIL, "review", remedy_for_status(client->status), "HTTP %ld: %.*s",
                       client->status, (int)message.size, message.data);
        return false;
    }
    const char *reason = client_header(client, "X-Bootgate-Reason");
    if (!reason || !span_is(json_text(reply, "kind"), "TokenReview")) {
        report_trouble(report, GRADE_FAIL, "review", UNEXPECTED_REPLY, "the reply is not from bootgate");
        return false;
    }
    if (json_is_true(json_member(json_member(reply, "status"), "authenticated"))) {
        report_trouble(report, GRADE_FAIL, "review", UNEXPECTED_REPLY, "a random token was granted");
        return false;
    }
    report_ok(report, "review", "answered, with the reason %s", reason);
    return true;
}

/* The token is well formed, so that it reaches the cache. Its ID, "doctor", explains it in the audit log. */
static void write_probe_review(char *body, size_t size)
{
    unsigned long long secret = 0;
    if (RAND_bytes((unsigned char *)&secret, sizeof secret) != 1)
        secret = 0;
    (void)snprintf(body, size,
                   "{\"apiVersion\":\"authentication.k8s.io/v1\",\"kind\":\"TokenReview\","
                   "\"spec\":{\"token\":\"doctor.%016llx\"}}",
                   secret);
}

/* Whether the port is still closed, or the cache has yet to sync. The checks report every other fault. */
static bool bootgate_is_starting(const struct endpoint *endpoint, const char *probe)
{
    bool starting = false;
    struct problem ignored;
    struct client client;
    if (!client_open(&client, endpoint, &ignored))
        goto out;
    if (client_request(&client, "", probe, &ignored))
        starting = span_is(span_of(client_header(&client, "X-Bootgate-Reason")), "cache-syncing");
    else
        starting = client.result == CURLE_COULDNT_CONNECT;
out:
    client_close(&client);
    return starting;
}

static void wait_for_start(const struct endpoint *endpoint, const char *probe, int64_t patience)
{
    int64_t deadline = clock_monotonic() + patience;
    for (int tries = 0; clock_monotonic() < deadline; tries++) {
        if (!bootgate_is_starting(endpoint, probe))
            return;
        if (tries == 0)
            report_heading("bootgate may still be starting; waiting up to %s",
                           duration_format(patience).text);
        (void)sleep(1);
    }
}

void check_webhook(struct report *report, const struct endpoint *endpoint, const char *init_folder,
                   int64_t patience)
{
    struct span cluster;
    if (!check_path(report, endpoint, &cluster))
        return;
    enum role role = check_identity(report, endpoint, cluster);
    if (endpoint->certificate.size > 0)
        check_expiry(report, "client certificate", buffer_span(&endpoint->certificate), false, RENEW);
    if (endpoint->ca.size > 0)
        check_expiry(report, "CA", buffer_span(&endpoint->ca), true,
                     "Replace the CA: see Operations in the manual.");

    char probe[256];
    write_probe_review(probe, sizeof probe);
    wait_for_start(endpoint, probe, patience);
    struct client client;
    if (check_connection(report, "connection", &remedies, &client, endpoint, "", probe)) {
        report_ok(report, "connection", "the server's certificate has the right CA and name");
        check_expiry(report, "server certificate", served_certificate(&client), false, RENEW);
        if (check_review(report, &client)) {
            struct reviewed_webhook webhook = {
                .endpoint = endpoint,
                .cluster = cluster,
                .is_operator = role == ROLE_OPERATOR,
                .failure = json_text(json_member(client.json.root, "status"), "error"),
            };
            check_inventory(report, &webhook, init_folder);
        }
    }
    client_close(&client);
}
