/* The multi-cluster cache: the registry, and all that its sources share.
 * Only the functions that say so may be called off the event loop. */
#pragma once

#include "cache/files/follow.h"
#include "cache/kube/rate_limiter.h"
#include "cache/kube/transfers.h"
#include "cache/store/registry.h"

enum {
    FLEET_MOST_DISCOVERIES = 3 /* one for each preset */
};

struct fleet {
    struct registry registry;
    struct observer observer;
    struct followers followers;
    struct transfers transfers;
    struct rate_limiter rate_limiter;
    struct freshness discoveries[FLEET_MOST_DISCOVERIES]; /* added only before other threads start */
    size_t discovery_count;
    _Atomic int64_t discovery_credentials_expire; /* an instant's micros, or zero */
    uv_timer_t timer;
    int64_t started;
    _Atomic int64_t heartbeat;
    atomic_bool ready;
};

/* Whatever the result: call fleet_stop, run the loop to its end, then call fleet_destroy. */
MUST_CHECK bool fleet_start(struct fleet *fleet, uv_loop_t *loop, int64_t max_staleness,
                            struct observer observer);
void fleet_stop(struct fleet *fleet);
void fleet_destroy(struct fleet *fleet);

/* Call once for each preset at most, before other threads start. The fleet owns the result. */
struct freshness *fleet_add_discovery(struct fleet *fleet, const char *preset_name);

/* Any thread. Ready once every source has had its first attempt, or after 10 s; it never goes back. */
bool fleet_ready(struct fleet *fleet);

/* Any thread. Whether the event loop has run lately. */
bool fleet_alive(struct fleet *fleet);

/* Any thread. Live unless a discovery is not, in which case an unknown name may yet be a cluster. */
struct freshness_report fleet_discovery_report(struct fleet *fleet);
