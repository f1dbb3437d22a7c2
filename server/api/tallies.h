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

/* How the hold of a review ended. */
enum held_outcome {
    HELD_GRANT,
    HELD_SKIP,
    HELD_FAILURE,
    HELD_REFUSED, /* with a Status: the cluster proved unknown, or the caller lost its right to ask */
    HELD_OUTCOMES,
};
extern const char *const held_outcome_names[HELD_OUTCOMES];

struct tallies {
    _Atomic uint64_t latencies[LATENCY_BUCKETS + 1]; /* not cumulative; the last has no bound */
    _Atomic uint64_t latency_sum;
    _Atomic uint64_t unknown_cluster_reviews[REASON_COUNT];
    _Atomic uint64_t reviews_waiting;
    _Atomic uint64_t reviews_held[HELD_OUTCOMES];
    _Atomic uint64_t hold_overflows;
    _Atomic uint64_t reload_failures[RELOAD_KINDS];
    _Atomic int64_t operator_expires;
};

/* The latency is in microseconds. */
void tallies_add_latency(struct tallies *tallies, int64_t latency);

/* A kind that is not in reload_kinds is not counted. */
void tallies_add_reload_failure(struct tallies *tallies, const char *kind);
