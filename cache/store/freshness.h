/* Whether a watched copy can be trusted. The state is worked out from the time of asking, so a source that
 * stops reporting goes stale by itself. Times are monotonic. Any thread may call any of these. */
#pragma once

#include "auth/base/instant.h"
#include "auth/reason.h"
#include "cache/observer.h"

#include <pthread.h>

#define CONSISTENCY_BOUND (5 * MINUTE)

enum cache_state {
    CACHE_SYNCING,
    CACHE_LIVE,
    CACHE_INTERRUPTED,
    CACHE_STALE,
};
enum {
    CACHE_STATE_COUNT = CACHE_STALE + 1
};
const char *cache_state_name(enum cache_state state);

/* What a well-formed token is told, in a state other than live. */
enum reason cache_state_failure(enum cache_state state);

struct freshness_report {
    enum cache_state state;
    bool attempted; /* the first attempt has ended, well or badly */
    bool listed;
    int64_t contact_age; /* both ages mean nothing before the first list */
    int64_t list_age;
    char cause[400]; /* empty when live */
};

struct freshness {
    pthread_mutex_t lock;
    int64_t max_staleness;
    int64_t contact_at;
    int64_t listed_at;
    bool listed;
    bool watching;
    bool broken;
    char *cause;

    const struct observer *observer;
    struct event subject; /* whose freshness this is, for announcements */
    enum cache_state announced;
    bool announced_fault;
};

void freshness_init(struct freshness *freshness, int64_t max_staleness, const struct observer *observer,
                    struct event subject);
void freshness_destroy(struct freshness *freshness);

/* Call only once the list is in force. started is when its first request was made. */
void freshness_listed(struct freshness *freshness, int64_t started);
void freshness_contact(struct freshness *freshness, int64_t now);
void freshness_watching(struct freshness *freshness, int64_t now);
void freshness_broken(struct freshness *freshness, const char *cause, int64_t now);

/* Tells the observer if the state has changed. Time alone can change it, so call this regularly. */
void freshness_announce(struct freshness *freshness, int64_t now);

enum cache_state freshness_state(struct freshness *freshness, int64_t now);
struct freshness_report freshness_report(struct freshness *freshness, int64_t now);
