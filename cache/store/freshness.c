#include "cache/store/freshness.h"

#include "auth/base/printable.h"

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

void freshness_init(struct freshness *freshness, int64_t max_staleness, const struct observer *observer,
                    struct event subject)
{
    *freshness = (struct freshness){.lock = PTHREAD_MUTEX_INITIALIZER,
                                    .max_staleness = max_staleness,
                                    .observer = observer,
                                    .subject = subject};
}

void freshness_destroy(struct freshness *freshness)
{
    pthread_mutex_destroy(&freshness->lock);
    free(freshness->cause);
}

static enum cache_state state_at(const struct freshness *freshness, int64_t now)
{
    if (!freshness->listed || (!freshness->watching && !freshness->broken))
        return CACHE_SYNCING;
    if (now - freshness->contact_at > freshness->max_staleness ||
        now - freshness->listed_at > CONSISTENCY_BOUND)
        return CACHE_STALE;
    return freshness->broken ? CACHE_INTERRUPTED : CACHE_LIVE;
}

static const char *cause_of(const struct freshness *freshness, enum cache_state state, int64_t now)
{
    if (freshness->broken)
        return freshness->cause ? freshness->cause : "out of memory";
    if (state == CACHE_STALE)
        return now - freshness->contact_at > freshness->max_staleness ? "no contact within --max-staleness"
                                                                      : "no complete list within 5 minutes";
    return state == CACHE_SYNCING ? "the first list is not complete yet" : "";
}

void freshness_listed(struct freshness *freshness, int64_t started)
{
    pthread_mutex_lock(&freshness->lock);
    freshness->listed = true;
    freshness->listed_at = started;
    if (freshness->contact_at < started)
        freshness->contact_at = started;
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_contact(struct freshness *freshness, int64_t now)
{
    pthread_mutex_lock(&freshness->lock);
    freshness->contact_at = now;
    pthread_mutex_unlock(&freshness->lock);
}

/* cause is NULL for a healthy watch. */
static void set_watch(struct freshness *freshness, const char *cause, int64_t now)
{
    char *copy = cause ? span_copy(span_of(cause)) : NULL;
    pthread_mutex_lock(&freshness->lock);
    free(freshness->cause);
    freshness->cause = copy;
    freshness->broken = cause != NULL;
    freshness->watching = cause == NULL;
    pthread_mutex_unlock(&freshness->lock);
    freshness_announce(freshness, now);
}

void freshness_watching(struct freshness *freshness, int64_t now)
{
    set_watch(freshness, NULL, now);
}

void freshness_broken(struct freshness *freshness, const char *cause, int64_t now)
{
    set_watch(freshness, cause, now);
}

void freshness_announce(struct freshness *freshness, int64_t now)
{
    pthread_mutex_lock(&freshness->lock);
    enum cache_state state = state_at(freshness, now);
    /* A first sync that fails changes no state, yet it must be heard of. */
    bool first_fault = state == CACHE_SYNCING && freshness->broken && !freshness->announced_fault;
    if (state != freshness->announced || first_fault) {
        freshness->announced = state;
        freshness->announced_fault = true;
        struct event event = freshness->subject;
        event.state = cache_state_name(state);
        event.is_fault = state != CACHE_LIVE;
        event.message = event.is_fault ? cause_of(freshness, state, now) : "up to date";
        observer_notify(freshness->observer, event);
    }
    pthread_mutex_unlock(&freshness->lock);
}

enum cache_state freshness_state(struct freshness *freshness, int64_t now)
{
    pthread_mutex_lock(&freshness->lock);
    enum cache_state state = state_at(freshness, now);
    pthread_mutex_unlock(&freshness->lock);
    return state;
}

struct freshness_report freshness_report(struct freshness *freshness, int64_t now)
{
    pthread_mutex_lock(&freshness->lock);
    struct freshness_report report = {
        .state = state_at(freshness, now),
        .attempted = freshness->watching || freshness->broken,
        .listed = freshness->listed,
        .contact_age = now > freshness->contact_at ? now - freshness->contact_at : 0,
        .list_age = now > freshness->listed_at ? now - freshness->listed_at : 0};
    printable_write(report.cause, sizeof report.cause, span_of(cause_of(freshness, report.state, now)),
                    CONCEAL_TOKENS);
    pthread_mutex_unlock(&freshness->lock);
    return report;
}
