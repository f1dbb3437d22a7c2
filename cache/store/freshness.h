/* How far a copy of a cluster's Secrets can be trusted, and who is waiting for that to improve.
 *
 * The copy's source reports what it learns. The state is worked out from those reports and the time of
 * asking, so a source that stops reporting goes stale by itself. Three things are dated:
 *
 *   complete    every change made before this time is in the copy
 *   contact     the source, and whatever is behind it, was last known to be working
 *   consistent  the copy was last compared with the source, and agreed
 *
 * Times are monotonic. Any thread may call any of these. */
#pragma once

#include "auth/base/instant.h"
#include "auth/reason.h"
#include "cache/observer.h"

#include <pthread.h>

/* A copy is live for this long after its watch has closed, which leaves time to open the next. */
#define FRESHNESS_GRACE (750 * MILLISECOND)
#define FRESHNESS_MOST_WAITERS 1024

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

/* What a well-formed token is told where the copy can't vouch for its answer. */
enum reason cache_state_failure(enum cache_state state);

/* A review that is held. Its owner sets the first two fields. */
struct waiter {
    /* Called from any thread, with a lock held, whenever the review may now have another answer. It must not
     * block, or call into the cache. */
    void (*wake)(struct waiter *waiter);
    const char *cluster_name; /* waiters are counted by name */
    struct waiter *prev, *next;
};

struct freshness {
    pthread_mutex_t lock;
    int64_t max_staleness;
    int64_t listed_at;
    int64_t complete_at;
    int64_t contact_at;
    int64_t consistent_at;
    int64_t refused_at;
    bool listed;
    bool has_watched;
    bool watching;
    bool broken;
    char *cause;   /* of the break */
    char *warning; /* a trouble that has not broken anything yet */
    struct waiter *waiters;

    const struct observer *observer;
    struct event subject; /* whose freshness this is, for announcements */
    enum cache_state announced;
    bool has_announced;
};

void freshness_init(struct freshness *freshness, int64_t max_staleness, const struct observer *observer,
                    struct event subject);
void freshness_destroy(struct freshness *freshness);

/* How long after it was last known to be consistent a copy goes stale: 5 minutes, or twice max_staleness. */
int64_t freshness_consistency_bound(const struct freshness *freshness);

/* What the source reports. */

/* A list that began at this time is in force. That dates all three. */
void freshness_listed(struct freshness *freshness, int64_t started);
void freshness_contact(struct freshness *freshness, int64_t time);
void freshness_consistent(struct freshness *freshness, int64_t time);

/* Changes now arrive as they happen. It mends any break. */
void freshness_watching(struct freshness *freshness, int64_t now);

/* They no longer do, though nothing has failed. Those made before complete_at have arrived. */
void freshness_not_watching(struct freshness *freshness, int64_t complete_at);

void freshness_broken(struct freshness *freshness, const char *cause, int64_t now);

/* After a break: the copy is about to be thrown away, and says nothing until it has been listed again. */
void freshness_forget(struct freshness *freshness, int64_t now);

/* An attempt that began at this time met a fault that another attempt would meet too, so the reviews that
 * came before it need wait no longer. INT64_MAX speaks for all reviews, and zero for none. */
void freshness_refused(struct freshness *freshness, int64_t started);

/* The text is copied. NULL ends the warning. */
void freshness_warn(struct freshness *freshness, const char *warning, int64_t now);

/* Tells the observer if the state has changed. Time alone can change it, so call this regularly. */
void freshness_announce(struct freshness *freshness, int64_t now);

/* What readers ask. */

/* What the copy can say to a review that arrived at a given time. Zeroed is nothing. */
struct trust {
    enum cache_state state;
    bool may_grant;
    bool may_skip;
    bool worth_waiting; /* an answer other than a grant might change if the review were held */
};
struct trust freshness_trust(struct freshness *freshness, int64_t asked_at, int64_t now);

struct freshness_report {
    enum cache_state state;
    bool attempted; /* the first attempt has ended, well or badly */
    bool listed;
    int64_t contact_age; /* the ages mean nothing before the first list */
    int64_t list_age;
    int64_t consistent_age;
    char cause[400]; /* when live, the warning or nothing */
};
struct freshness_report freshness_report(struct freshness *freshness, int64_t now);
enum cache_state freshness_state(struct freshness *freshness, int64_t now);

/* False where too many already wait under that name. A waiter stays, however often woken, until removed. */
MUST_CHECK bool freshness_add_waiter(struct freshness *freshness, struct waiter *waiter);
void freshness_remove_waiter(struct freshness *freshness, struct waiter *waiter);
bool freshness_has_waiters(struct freshness *freshness);
void freshness_wake_waiters(struct freshness *freshness);
