/* Whether a watched copy can be trusted. The state is worked out from the time of asking, so a source that
 * stops reporting goes stale by itself. Times are monotonic. Any thread may call any of these. */
#pragma once

#include "auth/reason.h"
#include "auth/text/instant.h"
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

struct health_report {
    enum cache_state state;
    bool attempted; /* the first attempt has ended, well or badly */
    bool listed;
    int64_t contact_age; /* both ages mean nothing before the first list */
    int64_t list_age;
    char cause[400]; /* empty when live */
};

struct health {
    pthread_mutex_t lock;
    int64_t max_staleness;
    int64_t contact_at;
    int64_t listed_at;
    bool listed;
    bool watching;
    bool broken;
    char *cause;

    const struct observer *observer;
    struct event subject; /* whose health this is, for announcements */
    enum cache_state announced;
    bool announced_fault;
};

void health_init(struct health *health, int64_t max_staleness, const struct observer *observer,
                 struct event subject);
void health_destroy(struct health *health);

/* Call only once the list is in force. started is when its first request was made. */
void health_listed(struct health *health, int64_t started);
void health_contact(struct health *health, int64_t now);
void health_watching(struct health *health, int64_t now);
void health_broken(struct health *health, const char *cause, int64_t now);

/* Tells the observer if the state has changed. Time alone can change it, so call this regularly. */
void health_announce(struct health *health, int64_t now);

enum cache_state health_state(struct health *health, int64_t now);
struct health_report health_report(struct health *health, int64_t now);
