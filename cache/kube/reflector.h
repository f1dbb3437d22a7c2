/* Keeps a handler equal to a collection of Secrets: list, watch, and after any break list again.
 * It tells the freshness what it knows, as soon as it knows. Event loop only. */
#pragma once

#include "cache/kube/endpoint.h"
#include "cache/kube/rate_limiter.h"
#include "cache/kube/secret_handler.h"
#include "cache/kube/transfers.h"
#include "cache/store/freshness.h"

/* All borrowed until reflector_stop. */
struct reflector_options {
    struct transfers *transfers;
    struct rate_limiter *rate_limiter;
    const char *collection; /* a path, and a query that is not empty */
    struct freshness *freshness;
    const struct secret_handler *handler;
    void *context;
};

struct reflector;

/* It does nothing until it has an endpoint. NULL when memory has run out. */
MUST_CHECK struct reflector *reflector_create(const struct reflector_options *options);

/* Takes the endpoint. It lists again through it, and the freshness is untouched meanwhile. */
void reflector_use(struct reflector *reflector, struct endpoint *endpoint);

/* The newest that it was given, or NULL. */
const struct endpoint *reflector_endpoint(const struct reflector *reflector);

/* Takes NULL. The handler and the freshness hear nothing more. Never call it from inside a handler. */
void reflector_stop(struct reflector *reflector);
