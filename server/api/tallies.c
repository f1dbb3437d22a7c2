#include "server/api/tallies.h"

#include "auth/base/span.h"

const int64_t latency_bounds[LATENCY_BUCKETS] = {10, 25, 50, 100, 250, 1000, 5000, 25000, 100000, 1000000};
const char *const reload_kinds[RELOAD_KINDS] = {"tokens",    "kubeconfig",   "tls",
                                                "client-ca", "deny-callers", "policy"};
const char *const held_outcome_names[HELD_OUTCOMES] = {"grant", "skip", "failure", "refused"};

void tallies_add_latency(struct tallies *tallies, int64_t latency)
{
    size_t bucket = 0;
    while (bucket < LATENCY_BUCKETS && latency > latency_bounds[bucket])
        bucket++;
    tallies->latencies[bucket]++;
    tallies->latency_sum += (uint64_t)latency;
}

void tallies_add_reload_failure(struct tallies *tallies, const char *kind)
{
    for (size_t i = 0; i < RELOAD_KINDS; i++)
        if (span_is(span_of(kind), reload_kinds[i]))
            tallies->reload_failures[i]++;
}
