/* A server's address, the CA to trust for it and our credentials, all held in memory.
 * Once checked, an endpoint never changes, and any thread may read it. */
#pragma once

#include "auth/base/buffer.h"
#include "auth/base/instant.h"
#include "auth/base/problem.h"

#include <curl/curl.h>

#define ENDPOINT_CONNECT_TIMEOUT_MS 10000L

/* An empty buffer is a setting not given. */
struct endpoint {
    struct buffer server; /* a URL, perhaps with a path prefix */
    struct buffer server_name;
    struct buffer proxy;
    struct buffer ca; /* PEM; where given, it replaces the system's roots */
    struct buffer certificate;
    struct buffer key;
    struct buffer token;

    /* Set by endpoint_check. */
    struct buffer base_url;      /* what requests start with; no slash ends it */
    struct buffer checked_chain; /* certificate and key, encoded afresh for libcurl */
    struct buffer checked_key;
    struct curl_slist *headers; /* Accept comes first */
    struct curl_slist *connect_to;
    bool is_https;
    bool is_loopback;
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

/* Sets up a fresh handle with all but the URL. The endpoint must outlive the handle. */
MUST_CHECK bool endpoint_configure(const struct endpoint *endpoint, CURL *easy);
