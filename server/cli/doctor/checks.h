/* doctor's checks. Each reports what it finds; a false result means that later ones would learn nothing. */
#pragma once

#include "cache/kube/client.h"
#include "server/cli/doctor/report.h"

#define UNEXPECTED_REPLY "Check that the URL leads to the right server, and read that server's log."

#define GRANT_GET_NODES                                                                                   \
    "Let bootgate get Nodes: set the chart's joinGate.enabled, run `bootgate-node gate on` for a static " \
    "pod, or see The join gate in the manual."

/* Calls bootgate as an API server would. init_folder holds the operator's certificate, or is NULL. A bootgate
 * that is still starting is given up to patience to finish. */
void check_webhook(struct report *report, const struct endpoint *endpoint, const char *init_folder,
                   int64_t patience);

/* A webhook that has answered a review. Everything is borrowed. */
struct reviewed_webhook {
    const struct endpoint *endpoint;
    struct span cluster;
    bool is_operator;    /* Its own certificate is the operator's. */
    struct span failure; /* The review's error, or empty. */
};

/* Reports the cache, the policy and observe mode, and with an operator's certificate, the server's files. */
void check_inventory(struct report *report, const struct reviewed_webhook *webhook, const char *init_folder);

/* Calls a cluster as bootgate would. */
void check_cluster(struct report *report, const struct endpoint *endpoint);

/* signable holds the token_id of each token that should be signed; NULL where those could not be listed. */
void check_cluster_info(struct report *report, const struct endpoint *endpoint,
                        const struct buffer *signable);

/* Sets report->gate, which check_api_server_flags then reads. */
void check_gate(struct report *report, struct client *client);
void check_api_server_flags(struct report *report, struct client *client);

/* What to do about faults whose remedy depends on who the server is. */
struct connection_remedies {
    const char *wrong_ca;
    const char *wrong_name;
    const char *expired;
};

/* Opens the client and makes its first request. Reports a failure, and leaves success to the caller.
 * Close the client, whatever the result. */
MUST_CHECK bool check_connection(struct report *report, const char *check,
                                 const struct connection_remedies *remedies, struct client *client,
                                 const struct endpoint *endpoint, const char *path, const char *body);

/* The PEM certificate that the server showed in that first request, or an empty span. It is borrowed
 * until the next request. */
struct span served_certificate(const struct client *client);

/* A chain expires with its earliest certificate, and a CA bundle with its latest. */
void check_expiry(struct report *report, const char *check, struct span pem, bool is_bundle,
                  const char *remedy);

/* Fills a fresh endpoint that reaches another URL in the same way, with the same credentials or with none. */
MUST_CHECK bool derive_endpoint(struct endpoint *out, const struct endpoint *from, struct span server,
                                bool with_credentials, struct problem *problem);
