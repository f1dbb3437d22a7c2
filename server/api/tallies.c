#include "server/api/tallies.h"

#include "auth/base/printable.h"
#include "server/log/log.h"

const int64_t latency_bounds[LATENCY_BUCKETS] = {10, 25, 50, 100, 250, 1000, 5000, 25000, 100000, 1000000};
const char *const reload_kinds[RELOAD_KINDS] = {"tokens",    "kubeconfig",   "tls",
                                                "client-ca", "deny-callers", "policy"};

void tallies_add_latency(struct tallies *tallies, int64_t latency)
{
    size_t bucket = 0;
    while (bucket < LATENCY_BUCKETS && latency > latency_bounds[bucket])
        bucket++;
    tallies->latencies[bucket]++;
    tallies->latency_sum += (uint64_t)latency;
}

static void on_event(void *context, const struct event *event)
{
    static const char *const names[] = {
        [EVENT_READY] = "ready",
        [EVENT_CLUSTER_ADDED] = "cluster-added",
        [EVENT_CLUSTER_REMOVED] = "cluster-removed",
        [EVENT_CLUSTER_STATE] = "cluster-state",
        [EVENT_DISCOVERY_STATE] = "discovery-state",
        [EVENT_BAD_OBJECT] = "bad-object",
        [EVENT_RELOADED] = "reloaded",
        [EVENT_RELOAD_FAILED] = "reload-failed",
    };
    struct tallies *tallies = context;
    for (size_t i = 0; i < RELOAD_KINDS && event->type == EVENT_RELOAD_FAILED; i++)
        tallies->reload_failures[i] += span_is(span_of(event->kind), reload_kinds[i]);
    char source[1024];
    printable_write(source, sizeof source, span_of(event->source), CONCEAL_TOKENS);
    const struct log_field fields[] = {
        {"cluster", event->cluster}, {"state", event->state}, {"namespace", event->namespace},
        {"name", event->name},       {"kind", event->kind},   {"source", event->source ? source : NULL}};
    log_event(event->is_fault ? LOG_ERROR : LOG_INFO, names[event->type], event->message, fields,
              COUNT_OF(fields));
}

struct observer tallies_observer(struct tallies *tallies)
{
    return (struct observer){on_event, tallies};
}
