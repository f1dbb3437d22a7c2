/* Keeps a handler's copy equal to a collection of Secrets, and tells the freshness how well that is going.
 *
 *            +--------------------------------------------+
 *            v                                            |
 *   list -> watch -> it ends on time -> probe --------------+
 *    ^         |                    \-> list, if one is due-+
 *    |         v
 *    +-- back off <- any fault but throttling
 *
 * All of that uses one connection. A second is opened only where a list and a watch must run at once: when a
 * planned list is slow, or a review is held while the watch is stuck. The watches and probes are in
 * watcher.h. Event loop only. */
#pragma once

#include "cache/kube/decode_queue.h"
#include "cache/kube/endpoint.h"
#include "cache/kube/rate_limiter.h"
#include "cache/kube/secret_handler.h"
#include "cache/kube/transfers.h"
#include "cache/store/freshness.h"

/* No Secret can have this name, since it has an underscore. */
#define PROBE_FIELD_SELECTOR "metadata.name%3Dbootgate_probe"

/* All borrowed until reflector_stop. */
struct reflector_options {
    struct transfers *transfers;
    struct rate_limiter *rate_limiter;
    struct decode_queue *decode_queue;
    const char *collection; /* a path, and a query that is not empty */
    const char *probe;      /* the same, for one namespace and with PROBE_FIELD_SELECTOR */
    struct freshness *freshness;
    const struct secret_handler *handler;
    void *context;
};

struct reflector;

/* It does nothing until it has an endpoint. NULL when memory has run out. */
MUST_CHECK struct reflector *reflector_create(const struct reflector_options *options);

/* Takes the endpoint, and lists again through it. The old one serves until that list starts. */
void reflector_use(struct reflector *reflector, struct endpoint *endpoint);

/* The newest that it was given, or NULL. */
struct endpoint *reflector_endpoint(const struct reflector *reflector);

/* A review is held. Tries now, whatever the backoff and the rate limiter say, but at most once a second. */
void reflector_hurry(struct reflector *reflector);

/* Takes NULL. The handler and the freshness hear nothing more. Never call it from inside its own handler. */
void reflector_stop(struct reflector *reflector);
