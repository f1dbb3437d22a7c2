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

bool tallies_note_reload(struct tallies *tallies, const char *kind, const char *source, const char *failure)
{
    for (size_t i = 0; i < RELOAD_KINDS; i++) {
        if (!span_is(span_of(kind), reload_kinds[i]))
            continue;
        if (failure) {
            tallies->reload_failures[i]++;
            return reload_failures_add(&tallies->failing[i], source, failure);
        }
        reload_failures_remove(&tallies->failing[i], source);
    }
    return true;
}

bool tallies_report_reload_failures(struct tallies *tallies, json_t *reply)
{
    json_t *items = json_array();
    if (json_object_set_new(reply, "reloadFailures", items) != 0)
        return false;
    for (size_t i = 0; i < RELOAD_KINDS; i++)
        if (!reload_failures_report(&tallies->failing[i], reload_kinds[i], items))
            return false;
    return true;
}

void tallies_destroy(struct tallies *tallies)
{
    for (size_t i = 0; i < RELOAD_KINDS; i++)
        reload_failures_free(&tallies->failing[i]);
}
