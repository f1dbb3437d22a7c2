/* The metrics and faults that belong to no cluster. They start zeroed, and any thread may add to them. */
#pragma once

#include "auth/reason.h"
#include "server/api/reload_failures.h"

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
    _Atomic uint64_t unknown_cluster_admissions[2][REASON_COUNT]; /* real ones, then dry runs */
    _Atomic uint64_t admissions_waiting;
    _Atomic uint64_t reviews_waiting;
    _Atomic uint64_t reviews_held[HELD_OUTCOMES];
    _Atomic uint64_t hold_overflows;
    _Atomic uint64_t reload_failures[RELOAD_KINDS];
    struct reload_failures failing[RELOAD_KINDS]; /* those that have not recovered */
    _Atomic int64_t operator_expires;
};

/* The latency is in microseconds. */
void tallies_add_latency(struct tallies *tallies, int64_t latency);

/* Notes how a reload went. failure is printable, or NULL for a success. A kind that is not in reload_kinds is
 * passed over. False when memory has run out. */
MUST_CHECK bool tallies_note_reload(struct tallies *tallies, const char *kind, const char *source,
                                    const char *failure);

/* Sets the reply's "reloadFailures". False when memory has run out. */
MUST_CHECK bool tallies_report_reload_failures(struct tallies *tallies, json_t *reply);

/* Call once no other thread uses them. */
void tallies_destroy(struct tallies *tallies);
