/* The multi-cluster cache: the registry, and all that its sources share.
 * Only the functions that say so may be called off the event loop. */
#pragma once

#include "cache/files/follow.h"
#include "cache/kube/decode_queue.h"
#include "cache/kube/rate_limiter.h"
#include "cache/kube/transfers.h"
#include "cache/node_read.h"
#include "cache/store/registry.h"

enum {
    FLEET_MOST_DISCOVERIES = 3 /* one for each preset */
};

struct fleet_discovery {
    struct freshness freshness;
    void (*hurry)(void *context); /* a review is held for a name that it may yet find */
    void *context;
};

struct fleet {
    struct registry registry;
    struct observer observer;
    struct followers followers;
    struct memory_budget memory;
    struct decode_queue decode_queue;
    struct transfers transfers;
    struct rate_limiter rate_limiter;
    struct node_reads node_reads;
    struct fleet_discovery discoveries[FLEET_MOST_DISCOVERIES]; /* added only before other threads start */
    size_t discovery_count;
    _Atomic int64_t discovery_credentials_expire; /* an instant's micros, or zero */
    uv_timer_t timer;
    int64_t started;
    _Atomic int64_t heartbeat;
    atomic_bool ready;

    /* Held reviews. */
    struct freshness unknown_names; /* only its waiters are used: those whose cluster is not known yet */
    pthread_mutex_t demand_lock;
    struct cluster *new_demands; /* under the lock: clusters that the loop has yet to hear of; each is held */
    struct cluster *demands;     /* the loop's own: those that it is hurrying; each is held */
    uv_async_t demand_signal;
    uv_timer_t demand_timer;
};

/* Whatever the result: end every hold, call fleet_stop, run the loop to its end, then call fleet_destroy. */
MUST_CHECK bool fleet_start(struct fleet *fleet, uv_loop_t *loop, int64_t max_staleness,
                            struct observer observer);
void fleet_stop(struct fleet *fleet);
void fleet_destroy(struct fleet *fleet);

/* Call before the loop runs. The first is for the whole process. Zero is no limit. */
void fleet_set_limits(struct fleet *fleet, size_t max_memory, size_t most_connections);

/* Call once for each preset at most, before other threads start. The fleet owns the result. */
struct freshness *fleet_add_discovery(struct fleet *fleet, const char *preset_name,
                                      void (*hurry)(void *context), void *context);

/* Any thread. Ready once every discovery has listed, so that each cluster is known by name, and either every
 * cluster has been tried or 10 s have passed. It never goes back. */
bool fleet_ready(struct fleet *fleet);

/* Any thread. Whether the event loop has run lately. */
bool fleet_alive(struct fleet *fleet);

/* Any thread. Live unless a discovery is not, in which case an unknown name may yet be a cluster. */
struct freshness_report fleet_discovery_report(struct fleet *fleet);

/* Any thread. The cluster has a waiter, so the loop hurries its source until it has none. NULL stands for
 * discovery. */
void fleet_demand(struct fleet *fleet, struct cluster *cluster);
