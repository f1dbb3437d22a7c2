/* Checks the join gate from end to end: asks the API server, in a dry run, for a node's certificate as a
 * token that does not exist. Only the gate refuses that. */
#include "server/cli/doctor/checks.h"

#include "auth/join.h"
#include "auth/user.h"

#include <openssl/pem.h>
#include <stdio.h>
#include <string.h>

#define CHECK "gate"
#define PROBE_NAME "bootgate-doctor"
#define PROBE_PATH "/apis/certificates.k8s.io/v1/certificatesigningrequests?dryRun=All&timeout=10s"

#define MEND_WIRING                                                                                          \
    "No node can join meanwhile; deleting the ValidatingWebhookConfiguration switches the gate off.\n"       \
    "Check that bootgate is running, and the configuration's URL and caBundle. If the call is refused for\n" \
    "want of a certificate, check that the API server has --admission-control-config-file, and that the "    \
    "user\n"                                                                                                 \
    "in admission.kubeconfig is named as that URL's HOST:PORT."

enum {
    PROBE_PEM_LONGEST = 1024, /* A request with a P-256 key takes under 500 bytes. */
    PROBE_BASE64_SIZE = 2 * PROBE_PEM_LONGEST,
    PROBE_BODY_SIZE = PROBE_BASE64_SIZE + 512,
};

/* The groups are those that kubeadm and Cluster API allow to ask for a certificate. */
static const char *const impersonation_headers[] = {
    "Impersonate-User: " USER_NAME_PREFIX "doctor",
    "Impersonate-Group: system:bootstrappers",
    "Impersonate-Group: system:bootstrappers:kubeadm:default-node-token",
};

/* The API server checks a request's signature before it calls any webhook. The key is thrown away. */
static bool write_probe_request(char body[static PROBE_BODY_SIZE])
{
    bool ok = false;
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    X509_REQ *request = X509_REQ_new();
    BIO *memory = BIO_new(BIO_s_mem());
    if (!key || !request || !memory)
        goto out;
    if (!X509_NAME_add_entry_by_txt(X509_REQ_get_subject_name(request), "CN", MBSTRING_ASC,
                                    (const unsigned char *)NODE_USER_PREFIX PROBE_NAME, -1, -1, 0))
        goto out;
    if (!X509_REQ_set_pubkey(request, key))
        goto out;
    if (X509_REQ_sign(request, key, EVP_sha256()) <= 0)
        goto out;
    if (!PEM_write_bio_X509_REQ(memory, request))
        goto out;
    unsigned char pem[PROBE_PEM_LONGEST];
    int size = BIO_read(memory, pem, sizeof pem);
    if (size <= 0)
        goto out;
    unsigned char base64[PROBE_BASE64_SIZE];
    (void)EVP_EncodeBlock(base64, pem, size);
    (void)snprintf(body, PROBE_BODY_SIZE,
                   "{\"metadata\":{\"generateName\":\"" PROBE_NAME "-\"},\"spec\":{\"request\":\"%s\","
                   "\"signerName\":\"" KUBELET_CLIENT_SIGNER
                   "\",\"usages\":[\"digital signature\",\"client auth\"]}}",
                   (const char *)base64);
    ok = true;
out:
    BIO_free(memory);
    X509_REQ_free(request);
    EVP_PKEY_free(key);
    return ok;
}

static bool send_probe(struct client *client, struct endpoint *as_token, const struct endpoint *endpoint,
                       struct problem *problem)
{
    if (!as_token)
        return problem_no_memory(problem);
    if (!derive_endpoint(as_token, endpoint, buffer_span(&endpoint->server), true, problem))
        return false;
    for (size_t i = 0; i < COUNT_OF(impersonation_headers); i++) {
        struct curl_slist *headers = curl_slist_append(as_token->headers, impersonation_headers[i]);
        if (!headers)
            return problem_no_memory(problem);
        as_token->headers = headers;
    }
    char body[PROBE_BODY_SIZE];
    if (!write_probe_request(body))
        return problem_set(problem, "OpenSSL could not make a certificate request");
    if (!client_open(client, as_token, problem))
        return false;
    return client_request(client, PROBE_PATH, body, problem);
}

static bool warned_by_gate(const struct client *client)
{
    struct curl_header *header;
    for (size_t i = 0; curl_easy_header(client->easy, "Warning", i, CURLH_HEADER, -1, &header) == CURLHE_OK;
         i++) {
        if (strstr(header->value, "bootgate would deny"))
            return true;
    }
    return false;
}

/* The API server passes on only a webhook's words, so the gate is known by those of
 * server/api/admission_review.c. */
static enum gate_state gate_state_of_reply(const struct client *client, const char *message)
{
    if (client->status == 201) {
        if (warned_by_gate(client))
            return GATE_OBSERVING;
        return GATE_NOT_WIRED;
    }
    if (strstr(message, "`bootgate explain")) {
        if (client->status == 403)
            return GATE_DENYING;
        return GATE_BROKEN;
    }
    if (client->status == 504 || strstr(message, "failed calling webhook"))
        return GATE_BROKEN;
    return GATE_UNKNOWN;
}

static void report_gate(struct report *report, const char *message)
{
    switch (report->gate) {
    case GATE_DENYING:
        if (report->nodes_unreadable)
            report_trouble(report, GRADE_FAIL, CHECK, GRANT_GET_NODES,
                           "wired, but bootgate can't read Nodes, so it denies every join");
        else
            report_ok(report, CHECK, "wired: it denied a dry run by a token that does not exist");
        break;
    case GATE_OBSERVING:
        report_trouble(report, GRADE_WARN, CHECK, "Remove --observe once its warnings are as you expect.",
                       "wired, but bootgate is only observing, and denies nothing");
        break;
    case GATE_NOT_WIRED:
        report_trouble(report, GRADE_WARN, CHECK, "To switch it on, see The join gate in the manual.",
                       "not wired, so any token can ask for any node's certificate");
        break;
    case GATE_BROKEN:
        report_trouble(report, GRADE_FAIL, CHECK, MEND_WIRING, "a dry run of a join failed: %s", message);
        break;
    case GATE_UNKNOWN:
        report_trouble(
            report, GRADE_UNKNOWN, CHECK,
            "Run this with an administrator's kubeconfig, in a cluster that lets system:bootstrappers\n"
            "create CertificateSigningRequests.",
            "could not try it: %s", message);
        break;
    }
}

static void check_nodes_readable(struct report *report, struct client *client)
{
    struct problem problem;
    if (!client_request(client, "/api/v1/nodes/" PROBE_NAME, NULL, &problem))
        report_trouble(report, GRADE_UNKNOWN, "get nodes", UNEXPECTED_REPLY, "%s", problem.text);
    else if (client->status == 200 || client->status == 404)
        report_ok(report, "get nodes", "allowed for this kubeconfig");
    else
        report_trouble(report, report->gate == GATE_DENYING ? GRADE_FAIL : GRADE_WARN, "get nodes",
                       GRANT_GET_NODES, "refused (HTTP %ld), and without it the join gate denies every join",
                       client->status);
}

void check_gate(struct report *report, struct client *client)
{
    struct problem problem;
    struct client probe = {0};
    struct endpoint *as_token = endpoint_create();
    const char *message = problem.text;
    if (send_probe(&probe, as_token, client->endpoint, &problem)) {
        message = json_text(probe.json.root, "message").data;
        report->gate = gate_state_of_reply(&probe, message);
    }
    report_gate(report, message);
    client_close(&probe);
    endpoint_free(as_token);

    if (report->gate != GATE_NOT_WIRED)
        check_nodes_readable(report, client);
}
