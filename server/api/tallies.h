/* The metrics that belong to no cluster. They start zeroed, and any thread may add to them. */
#pragma once

#include "auth/reason.h"

#include <stdatomic.h>
#include <stdint.h>

enum {
    LATENCY_BUCKETS = 10,
    RELOAD_KINDS = 6,
};
extern const int64_t latency_bounds[LATENCY_BUCKETS]; /* in microseconds */
extern const char *const reload_kinds[RELOAD_KINDS];

struct tallies {
    _Atomic uint64_t latencies[LATENCY_BUCKETS + 1]; /* not cumulative; the last has no bound */
    _Atomic uint64_t latency_sum;
    _Atomic uint64_t unknown_cluster_reviews[REASON_COUNT];
    _Atomic uint64_t reload_failures[RELOAD_KINDS];
    _Atomic int64_t operator_expires;
};

/* The latency is in microseconds. */
void tallies_add_latency(struct tallies *tallies, int64_t latency);

/* A kind that is not in reload_kinds is not counted. */
void tallies_add_reload_failure(struct tallies *tallies, const char *kind);
