/* Keeps a sink equal to a collection of Secrets: list, watch, and after any break list again.
 * It tells the health what it knows, as soon as it knows. Event loop only. */
#pragma once

#include "cache/cluster/health.h"
#include "cache/kube/endpoint.h"
#include "cache/kube/feed.h"
#include "cache/kube/pacer.h"
#include "cache/kube/transfers.h"

/* All borrowed until reflector_stop. */
struct reflector_options {
    struct transfers *transfers;
    struct pacer *pacer;
    const char *collection; /* a path, and a query that is not empty */
    struct health *health;
    const struct sink *sink;
    void *context;
};

struct reflector;

/* It does nothing until it has an endpoint. NULL when memory has run out. */
MUST_CHECK struct reflector *reflector_create(const struct reflector_options *options);

/* Takes the endpoint. It lists again through it, and the health is untouched meanwhile. */
void reflector_use(struct reflector *reflector, struct endpoint *endpoint);

/* The newest that it was given, or NULL. */
const struct endpoint *reflector_endpoint(const struct reflector *reflector);

/* Takes NULL. The sink and the health hear nothing more. Never call it from inside a sink. */
void reflector_stop(struct reflector *reflector);
