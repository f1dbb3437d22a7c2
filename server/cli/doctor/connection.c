/* The checks that both of doctor's connections share: reaching the server, and certificate dates. */
#include "server/cli/doctor/checks.h"

#include "cache/clock.h"
#include "cache/files/pem.h"
#include "cache/kube/server_certificate.h"
#include "server/cli/certificate.h"

#define NAMES_LIMIT (64 * KIB)
#define EXPIRY_WARNING (HOUR * 24 * 30)

struct span served_certificate(const struct client *client)
{
    struct curl_certinfo *chain = NULL;
    if (curl_easy_getinfo(client->easy, CURLINFO_CERTINFO, &chain) != CURLE_OK)
        return SPAN("");
    if (!chain || chain->num_of_certs < 1)
        return SPAN("");
    for (const struct curl_slist *field = chain->certinfo[0]; field; field = field->next) {
        struct span text = span_of(field->data);
        if (span_take_prefix(&text, "Cert:"))
            return text;
    }
    return SPAN("");
}

static bool append_host_name(void *list, int type, struct span name, struct problem *problem)
{
    struct buffer *hosts = list;
    if (type == GEN_URI)
        return true;
    if (hosts->size > 0)
        buffer_append_text(hosts, ", ");
    buffer_printf(hosts, "%.*s", (int)name.size, name.data);
    if (!buffer_ok(hosts))
        return problem_no_memory(problem);
    return true;
}

/* Returns false if the server's certificate can't be read or names no host. */
static bool list_served_hosts(const struct client *client, struct buffer *hosts)
{
    struct problem ignored;
    X509 *certificate = pem_read_leaf(served_certificate(client), &ignored);
    if (!certificate)
        return false;
    bool listed = certificate_each_name(certificate, append_host_name, hosts, &ignored);
    X509_free(certificate);
    return listed && hosts->size > 0;
}

static void report_wrong_name(struct report *report, const char *check, const char *remedy,
                              const struct client *client)
{
    struct buffer hosts = buffer_with_limit(NAMES_LIMIT);
    const char *names = "no such host";
    if (list_served_hosts(client, &hosts))
        names = buffer_text(&hosts);
    report_trouble(report, GRADE_FAIL, check, remedy,
                   "wrong host: the call is to %s, but the server's certificate names %s",
                   buffer_text(&client->endpoint->base_url), names);
    buffer_free(&hosts);
}

static const char *verification_remedy(const struct connection_remedies *remedies, long result)
{
    if (server_certificate_has_wrong_ca(result))
        return remedies->wrong_ca;
    if (result == X509_V_ERR_CERT_HAS_EXPIRED)
        return remedies->expired;
    if (result == X509_V_ERR_CERT_NOT_YET_VALID)
        return "Set this machine's clock, or that of the one that issued it.";
    if (result == X509_V_ERR_INVALID_PURPOSE)
        return "Give the server its own certificate, and not a client's.";
    return "Issue a new certificate that does not have this fault.";
}

static void report_unverified(struct report *report, const char *check,
                              const struct connection_remedies *remedies, const struct client *client,
                              const char *cause)
{
    long result = X509_V_OK;
    (void)curl_easy_getinfo(client->easy, CURLINFO_SSL_VERIFYRESULT, &result);
    if (server_certificate_has_wrong_host(result))
        report_wrong_name(report, check, remedies->wrong_name, client);
    else
        report_trouble(report, GRADE_FAIL, check, verification_remedy(remedies, result), "%s", cause);
}

static const char *transport_remedy(CURLcode result)
{
    switch (result) {
    case CURLE_COULDNT_RESOLVE_HOST:
        return "Use a name that resolves here, or an address. On the host network, Service names usually "
               "don't.";
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
        return "Check that the server is running and listening on that address and port, and that no "
               "firewall is in the way.";
    case CURLE_SSL_CONNECT_ERROR:
        return "Check that the port serves TLS, and that any load balancer passes TCP through.";
    default:
        return UNEXPECTED_REPLY;
    }
}

static bool open_recording_certificates(struct client *client, const struct endpoint *endpoint,
                                        struct problem *problem)
{
    if (!client_open(client, endpoint, problem))
        return false;
    if (curl_easy_setopt(client->easy, CURLOPT_CERTINFO, 1L) != CURLE_OK)
        return problem_set(problem, "this libcurl can't show certificates");
    return true;
}

bool check_connection(struct report *report, const char *check, const struct connection_remedies *remedies,
                      struct client *client, const struct endpoint *endpoint, const char *path,
                      const char *body)
{
    struct problem problem;
    if (open_recording_certificates(client, endpoint, &problem)) {
        if (client_request(client, path, body, &problem))
            return true;
    }
    if (client->result == CURLE_PEER_FAILED_VERIFICATION)
        report_unverified(report, check, remedies, client, problem.text);
    else
        report_trouble(report, GRADE_FAIL, check, transport_remedy(client->result), "%s", problem.text);
    return false;
}

void check_expiry(struct report *report, const char *check, struct span pem, bool is_bundle,
                  const char *remedy)
{
    struct problem problem;
    struct expiry expiry;
    if (!pem_check_certificates(pem, &expiry, &problem)) {
        report_trouble(report, GRADE_UNKNOWN, check, "Read its dates with `openssl x509 -noout -dates`.",
                       "%s", problem.text);
        return;
    }
    struct instant ends = is_bundle ? expiry.latest : expiry.earliest;
    int64_t left = ends.micros - clock_wall().micros;
    if (left <= 0)
        report_trouble(report, GRADE_FAIL, check, remedy, "expired at %s", instant_format(ends).text);
    else if (left < EXPIRY_WARNING)
        report_trouble(report, GRADE_WARN, check, remedy, "expires in %s, at %s", duration_format(left).text,
                       instant_format(ends).text);
    else
        report_ok(report, check, "valid until %s", instant_format(ends).text);
}

bool derive_endpoint(struct endpoint *out, const struct endpoint *from, struct span server,
                     bool with_credentials, struct problem *problem)
{
    buffer_append_span(&out->server, server);
    buffer_append_span(&out->server_name, buffer_span(&from->server_name));
    buffer_append_span(&out->proxy, buffer_span(&from->proxy));
    buffer_append_span(&out->ca, buffer_span(&from->ca));
    if (with_credentials) {
        buffer_append_span(&out->certificate, buffer_span(&from->certificate));
        buffer_append_span(&out->key, buffer_span(&from->key));
        buffer_append_span(&out->token, buffer_span(&from->token));
    }
    return endpoint_check(out, problem);
}
