/* A server's address, the CA to trust for it and our credentials, all held in memory.
 * Once checked, an endpoint never changes, and any thread may read it. */
#pragma once

#include "auth/base/buffer.h"
#include "auth/base/instant.h"
#include "auth/base/problem.h"
#include "cache/fingerprint.h"

#include <curl/curl.h>
#include <openssl/x509.h>

#define ENDPOINT_CONNECT_TIMEOUT_MS 10000L

/* An empty buffer is a setting not given. */
struct endpoint {
    struct buffer server; /* a URL, perhaps with a path prefix */
    struct buffer server_name;
    struct buffer proxy;
    struct buffer
        ca; /* PEM, which endpoint_check encodes afresh; where given, it replaces the system's roots */
    struct buffer certificate;
    struct buffer key;
    struct buffer token;

    /* Set by endpoint_check. */
    struct buffer base_url;       /* what requests start with; no slash ends it */
    struct buffer chosen_proxy;   /* from proxy or the environment; empty for a direct connection */
    struct fingerprint server_id; /* the same for all endpoints whose handshakes one server answers */
    /* These go straight to OpenSSL, and are NULL without a client certificate. */
    X509 *client_leaf;
    STACK_OF(X509) * client_issuers;
    EVP_PKEY *client_key;
    struct fingerprint certificate_fingerprint; /* of its PEM; zero without one */
    struct curl_slist *headers;                 /* Accept comes first */
    struct curl_slist *connect_to;
    bool is_https;
    int key_bits;                       /* zero without a key */
    struct instant certificate_expires; /* zero without one */

    unsigned extra_holders;
};

/* The caller frees the result. NULL when memory has run out. */
MUST_CHECK struct endpoint *endpoint_create(void);
void endpoint_free(struct endpoint *endpoint); /* takes NULL, and wipes */

/* Returns the endpoint, which then takes one more endpoint_free. All its holders must be on one thread. */
MUST_CHECK struct endpoint *endpoint_hold(struct endpoint *endpoint);

/* Call once, after filling it in. Refuses what is malformed or unsafe. */
MUST_CHECK bool endpoint_check(struct endpoint *endpoint, struct problem *problem);

/* Whether both lead to one server under one CA, whatever the credentials. */
bool endpoint_same_server(const struct endpoint *a, const struct endpoint *b);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* Frees the text of a checked certificate and key, which connections don't need. */
void endpoint_drop_client_pem(struct endpoint *endpoint);

/* Sets up a fresh handle with all but the URL. The endpoint must outlive the handle. libcurl can't tell
 * two client certificates apart, so handles of different endpoints must never share connections. */
MUST_CHECK bool endpoint_configure(const struct endpoint *endpoint, CURL *easy);

/* Says why a transfer on such a handle failed, and returns false. detail is libcurl's error buffer. */
bool endpoint_transfer_problem(const struct endpoint *endpoint, CURL *easy, CURLcode result,
                               const char *detail, struct problem *problem);
