#include "server/budget.h"

#include <sys/param.h>

/* A connection that is in the middle of a request, with its TLS session, its buffers and a small body. */
#define CONNECTION_MEMORY (56 * KIB)

enum {
    MOST_UNAUTHENTICATED = 2048,
    MOST_AUTHENTICATED = 8192,
    MOST_PER_CALLER = 2048,
    LEAST_CALLER_CONNECTIONS = 16,
    MOST_METRICS_CONNECTIONS = 64,
    LEAST_METRICS_CONNECTIONS = 4,

    /* For the event loop, files being read, name lookups, and dropped connections that have yet to close. */
    PROCESS_DESCRIPTORS = 48,
    WORKER_DESCRIPTORS = 6,
    /* Callers leave this many free, so that a cluster never has to wait for one of their connections to
     * close. */
    CLUSTER_HEADROOM = 32,
};

static size_t clamp_size(size_t value, size_t least, size_t most)
{
    return MAX(least, MIN(value, most));
}

/* Returns what is left of the total, but no less than least. */
static size_t size_left(size_t total, size_t taken, size_t least)
{
    if (total < taken + least)
        return least;
    return total - taken;
}

/* The cache leaves an eighth of the memory to the callers. Of that, bodies get an eighth, listings a quarter,
 * and connections the rest. */
static size_t caller_memory(size_t memory, size_t eighths)
{
    return memory / 8 / 8 * eighths;
}

/* Lowers the limits to this many connections in all, of which a third may be unauthenticated. */
static struct connection_limits limits_within(struct connection_limits limits, size_t connections)
{
    limits.unauthenticated = MIN(limits.unauthenticated, connections / 3);
    limits.authenticated = MIN(limits.authenticated, connections - limits.unauthenticated);
    return limits;
}

struct budget budget_of(const struct budget_terms *terms)
{
    size_t files = terms->open_files;
    struct budget budget = {.memory = terms->memory};
    size_t reserved = PROCESS_DESCRIPTORS + (size_t)terms->threads * WORKER_DESCRIPTORS;
    if (terms->has_metrics_port) {
        budget.metrics_connections =
            clamp_size(files / 128, LEAST_METRICS_CONNECTIONS, MOST_METRICS_CONNECTIONS);
        reserved += WORKER_DESCRIPTORS + 2 * budget.metrics_connections;
    }
    budget.shared_descriptors = size_left(files, reserved, 0);
    size_t kept_for_callers = MAX(budget.shared_descriptors / 16, LEAST_CALLER_CONNECTIONS);
    budget.cluster_connections = size_left(budget.shared_descriptors, kept_for_callers, 1);

    struct connection_limits by_files = {.unauthenticated = clamp_size(files / 8, 1, MOST_UNAUTHENTICATED),
                                         .authenticated = clamp_size(files / 2, 1, MOST_AUTHENTICATED),
                                         .per_caller = clamp_size(files / 4, 1, MOST_PER_CALLER)};
    budget.callers = limits_within(by_files, caller_memory(terms->memory, 5) / CONNECTION_MEMORY);
    return budget;
}

struct connection_limits budget_caller_limits(const struct budget *budget, size_t cluster_connections)
{
    size_t for_clusters = MIN(cluster_connections + CLUSTER_HEADROOM, budget->cluster_connections);
    return limits_within(budget->callers,
                         size_left(budget->shared_descriptors, for_clusters, LEAST_CALLER_CONNECTIONS));
}

void budget_fit_requests(const struct budget *budget, struct request_limits *limits)
{
    /* The largest body that is allowed must always fit. */
    limits->quick_memory.bytes =
        clamp_size(caller_memory(budget->memory, 1), limits->body, limits->quick_memory.bytes);
    limits->slow_memory.bytes = MIN(caller_memory(budget->memory, 2), limits->slow_memory.bytes);
}
