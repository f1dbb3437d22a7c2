/* Shares out the process's memory and descriptors between the clusters and the callers. It is only
 * arithmetic, so any thread may call it. */
#pragma once

#include "server/http/connection_table.h"
#include "server/http/exchange.h"

#define BUDGET_LEAST_MEMORY (64 * MIB)

struct budget_terms {
    size_t memory; /* at least BUDGET_LEAST_MEMORY */
    size_t open_files;
    unsigned threads;
    bool has_metrics_port;
};

struct budget {
    size_t memory;
    size_t shared_descriptors;        /* for the connections of clusters and callers together */
    size_t cluster_connections;       /* the most of those that clusters may take; at least 1 */
    size_t metrics_connections;       /* for each of that port's limits */
    struct connection_limits callers; /* while the clusters leave room for them */
};

struct budget budget_of(const struct budget_terms *terms);

/* The callers' limits while this many connections to clusters are open. */
struct connection_limits budget_caller_limits(const struct budget *budget, size_t cluster_connections);

/* Lowers the limits on memory, where they would not fit. */
void budget_fit_requests(const struct budget *budget, struct request_limits *limits);
