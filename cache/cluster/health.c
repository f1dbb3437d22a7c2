#include "cache/cluster/health.h"

#include "auth/text/printable.h"

#include <stdlib.h>

static const struct {
    const char *name;
    enum reason failure;
} states[CACHE_STATE_COUNT] = {
    [CACHE_SYNCING] = {"syncing", REASON_CACHE_SYNCING},
    [CACHE_LIVE] = {"live", REASON_INTERNAL},
    [CACHE_INTERRUPTED] = {"interrupted", REASON_CACHE_INTERRUPTED},
    [CACHE_STALE] = {"stale", REASON_CACHE_STALE},
};

const char *cache_state_name(enum cache_state state)
{
    return states[state].name;
}

enum reason cache_state_failure(enum cache_state state)
{
    return states[state].failure;
}

void health_init(struct health *health, int64_t max_staleness, const struct observer *observer,
                 struct event subject)
{
    *health = (struct health){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .max_staleness = max_staleness,
                              .observer = observer,
                              .subject = subject};
}

void health_destroy(struct health *health)
{
    pthread_mutex_destroy(&health->lock);
    free(health->cause);
}

static enum cache_state state_at(const struct health *health, int64_t now)
{
    if (!health->listed || (!health->watching && !health->broken))
        return CACHE_SYNCING;
    if (now - health->contact_at > health->max_staleness || now - health->listed_at > CONSISTENCY_BOUND)
        return CACHE_STALE;
    return health->broken ? CACHE_INTERRUPTED : CACHE_LIVE;
}

static const char *cause_of(const struct health *health, enum cache_state state, int64_t now)
{
    if (health->broken)
        return health->cause ? health->cause : "out of memory";
    if (state == CACHE_STALE)
        return now - health->contact_at > health->max_staleness ? "no contact within --max-staleness"
                                                                : "no complete list within 5 minutes";
    return state == CACHE_SYNCING ? "the first list is not complete yet" : "";
}

void health_listed(struct health *health, int64_t started)
{
    pthread_mutex_lock(&health->lock);
    health->listed = true;
    health->listed_at = started;
    if (health->contact_at < started)
        health->contact_at = started;
    pthread_mutex_unlock(&health->lock);
}

void health_contact(struct health *health, int64_t now)
{
    pthread_mutex_lock(&health->lock);
    health->contact_at = now;
    pthread_mutex_unlock(&health->lock);
}

/* cause is NULL for a healthy watch. */
static void set_watch(struct health *health, const char *cause, int64_t now)
{
    char *copy = cause ? span_copy(span_of(cause)) : NULL;
    pthread_mutex_lock(&health->lock);
    free(health->cause);
    health->cause = copy;
    health->broken = cause != NULL;
    health->watching = cause == NULL;
    pthread_mutex_unlock(&health->lock);
    health_announce(health, now);
}

void health_watching(struct health *health, int64_t now)
{
    set_watch(health, NULL, now);
}

void health_broken(struct health *health, const char *cause, int64_t now)
{
    set_watch(health, cause, now);
}

void health_announce(struct health *health, int64_t now)
{
    pthread_mutex_lock(&health->lock);
    enum cache_state state = state_at(health, now);
    /* A first sync that fails changes no state, yet it must be heard of. */
    bool first_fault = state == CACHE_SYNCING && health->broken && !health->announced_fault;
    if (state != health->announced || first_fault) {
        health->announced = state;
        health->announced_fault = true;
        struct event event = health->subject;
        event.state = cache_state_name(state);
        event.is_fault = state != CACHE_LIVE;
        event.message = event.is_fault ? cause_of(health, state, now) : "up to date";
        observer_notify(health->observer, event);
    }
    pthread_mutex_unlock(&health->lock);
}

enum cache_state health_state(struct health *health, int64_t now)
{
    pthread_mutex_lock(&health->lock);
    enum cache_state state = state_at(health, now);
    pthread_mutex_unlock(&health->lock);
    return state;
}

struct health_report health_report(struct health *health, int64_t now)
{
    pthread_mutex_lock(&health->lock);
    struct health_report report = {.state = state_at(health, now),
                                   .attempted = health->watching || health->broken,
                                   .listed = health->listed,
                                   .contact_age = now > health->contact_at ? now - health->contact_at : 0,
                                   .list_age = now > health->listed_at ? now - health->listed_at : 0};
    printable_write(report.cause, sizeof report.cause, span_of(cause_of(health, report.state, now)),
                    CONCEAL_TOKENS);
    pthread_mutex_unlock(&health->lock);
    return report;
}
