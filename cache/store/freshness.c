#include "cache/store/freshness.h"

#include "auth/base/printable.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define SHORTEST_CONSISTENCY_BOUND (5 * MINUTE)

/* A change to a file takes a second or two to settle, and that is not worth a log line. */
#define UNANNOUNCED_DELAY (5 * SECOND)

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
    free(freshness->warning);
}

int64_t freshness_consistency_bound(const struct freshness *freshness)
{
    if (2 * freshness->max_staleness > SHORTEST_CONSISTENCY_BOUND)
        return 2 * freshness->max_staleness;
    return SHORTEST_CONSISTENCY_BOUND;
}

/* The static functions below are called with the lock held. */

static bool has_lost_contact(const struct freshness *freshness, int64_t now)
{
    return now - freshness->contact_at > freshness->max_staleness;
}

static bool is_past_a_bound(const struct freshness *freshness, int64_t now)
{
    if (has_lost_contact(freshness, now))
        return true;
    return now - freshness->consistent_at > freshness_consistency_bound(freshness);
}

static enum cache_state state_at(const struct freshness *freshness, int64_t now)
{
    if (!freshness->listed)
        return CACHE_SYNCING;
    if (!freshness->has_watched && !freshness->broken)
        return CACHE_SYNCING;
    if (is_past_a_bound(freshness, now))
        return CACHE_STALE;
    if (freshness->broken)
        return CACHE_INTERRUPTED;
    if (freshness->watching)
        return CACHE_LIVE;
    if (now - freshness->complete_at <= FRESHNESS_GRACE)
        return CACHE_LIVE;
    return CACHE_INTERRUPTED;
}

static const char *cause_of(const struct freshness *freshness, enum cache_state state, int64_t now)
{
    if (freshness->broken && freshness->cause)
        return freshness->cause;
    if (freshness->broken)
        return "out of memory";
    if (freshness->warning)
        return freshness->warning;
    switch (state) {
    case CACHE_SYNCING:
        return "the first list is not complete yet";
    case CACHE_INTERRUPTED:
        return "the latest changes are still on their way";
    case CACHE_STALE:
        if (has_lost_contact(freshness, now))
            return "no contact within --max-staleness";
        return "not checked against the cluster within 5 minutes, or twice --max-staleness";
    case CACHE_LIVE:
        break;
    }
    return "";
}

static void notify_observer(struct freshness *freshness, enum cache_state state, int64_t now)
{
    freshness->announced = state;
    freshness->has_announced = true;
    struct event event = freshness->subject;
    event.state = cache_state_name(state);
    event.message = cause_of(freshness, state, now);
    event.is_fault = event.message[0] != '\0';
    if (!event.is_fault)
        event.message = "up to date";
    observer_notify(freshness->observer, event);
}

static bool is_news(const struct freshness *freshness, enum cache_state state, int64_t now)
{
    /* A first sync that fails changes no state, yet it must be heard of. */
    if (freshness->broken && !freshness->has_announced)
        return true;
    if (state == freshness->announced)
        return false;
    if (state == CACHE_INTERRUPTED && !freshness->broken)
        return now - freshness->complete_at > UNANNOUNCED_DELAY;
    return true;
}

static void announce_if_news(struct freshness *freshness, int64_t now)
{
    enum cache_state state = state_at(freshness, now);
    if (is_news(freshness, state, now))
        notify_observer(freshness, state, now);
}

static void wake_all(const struct freshness *freshness)
{
    for (struct waiter *waiter = freshness->waiters; waiter; waiter = waiter->next)
        waiter->wake(waiter);
}

static void advance_to(int64_t *date, int64_t time)
{
    if (*date < time)
        *date = time;
}

static int64_t age_of(int64_t date, int64_t now)
{
    if (now < date)
        return 0;
    return now - date;
}

void freshness_listed(struct freshness *freshness, int64_t started)
{
    pthread_mutex_lock(&freshness->lock);
    freshness->listed = true;
    freshness->listed_at = started;
    freshness->refused_at = 0;
    advance_to(&freshness->complete_at, started);
    advance_to(&freshness->contact_at, started);
    advance_to(&freshness->consistent_at, started);
    wake_all(freshness);
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_contact(struct freshness *freshness, int64_t time)
{
    pthread_mutex_lock(&freshness->lock);
    bool had_lost_contact = has_lost_contact(freshness, time);
    advance_to(&freshness->contact_at, time);
    if (had_lost_contact)
        wake_all(freshness);
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_consistent(struct freshness *freshness, int64_t time)
{
    pthread_mutex_lock(&freshness->lock);
    advance_to(&freshness->consistent_at, time);
    wake_all(freshness);
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_watching(struct freshness *freshness, int64_t now)
{
    pthread_mutex_lock(&freshness->lock);
    free(freshness->cause);
    freshness->cause = NULL;
    freshness->broken = false;
    freshness->refused_at = 0;
    freshness->watching = true;
    freshness->has_watched = true;
    announce_if_news(freshness, now);
    wake_all(freshness);
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_not_watching(struct freshness *freshness, int64_t complete_at)
{
    pthread_mutex_lock(&freshness->lock);
    freshness->watching = false;
    advance_to(&freshness->complete_at, complete_at);
    wake_all(freshness);
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_broken(struct freshness *freshness, const char *cause, int64_t now)
{
    char *copy = span_copy(span_of(cause));
    pthread_mutex_lock(&freshness->lock);
    free(freshness->cause);
    freshness->cause = copy;
    freshness->broken = true;
    freshness->watching = false;
    announce_if_news(freshness, now);
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_forget(struct freshness *freshness, int64_t now)
{
    pthread_mutex_lock(&freshness->lock);
    freshness->listed = false;
    notify_observer(freshness, CACHE_SYNCING, now);
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_refused(struct freshness *freshness, int64_t started)
{
    pthread_mutex_lock(&freshness->lock);
    freshness->refused_at = started;
    wake_all(freshness);
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_warn(struct freshness *freshness, const char *warning, int64_t now)
{
    char *copy = NULL;
    if (warning)
        copy = span_copy(span_of(warning));
    pthread_mutex_lock(&freshness->lock);
    bool is_new = copy && !freshness->warning;
    free(freshness->warning);
    freshness->warning = copy;
    /* During a break, its own cause says more. */
    if (is_new && !freshness->broken)
        notify_observer(freshness, state_at(freshness, now), now);
    pthread_mutex_unlock(&freshness->lock);
}

void freshness_announce(struct freshness *freshness, int64_t now)
{
    pthread_mutex_lock(&freshness->lock);
    announce_if_news(freshness, now);
    pthread_mutex_unlock(&freshness->lock);
}

static struct trust trust_at(const struct freshness *freshness, int64_t asked_at, int64_t now)
{
    struct trust trust = {.state = state_at(freshness, now),
                          .worth_waiting = freshness->refused_at < asked_at};
    if (!freshness->listed)
        return trust;
    if (is_past_a_bound(freshness, now))
        return trust;
    trust.may_grant = true;

    /* The copy has every change that was made before the review arrived, so its answer is final. */
    if (freshness->watching || freshness->complete_at > asked_at) {
        trust.may_skip = true;
        trust.worth_waiting = false;
        return trust;
    }
    /* Between two watches the copy is under a second behind. That will do for a review that can't wait. */
    trust.may_skip = trust.state == CACHE_LIVE;
    return trust;
}

struct trust freshness_trust(struct freshness *freshness, int64_t asked_at, int64_t now)
{
    pthread_mutex_lock(&freshness->lock);
    struct trust trust = trust_at(freshness, asked_at, now);
    pthread_mutex_unlock(&freshness->lock);
    return trust;
}

enum cache_state freshness_state(struct freshness *freshness, int64_t now)
{
    return freshness_trust(freshness, now, now).state;
}

struct freshness_report freshness_report(struct freshness *freshness, int64_t now)
{
    pthread_mutex_lock(&freshness->lock);
    struct freshness_report report = {.state = state_at(freshness, now),
                                      .attempted = freshness->has_watched || freshness->broken,
                                      .listed = freshness->listed,
                                      .contact_age = age_of(freshness->contact_at, now),
                                      .list_age = age_of(freshness->listed_at, now),
                                      .consistent_age = age_of(freshness->consistent_at, now)};
    printable_write(report.cause, sizeof report.cause, span_of(cause_of(freshness, report.state, now)),
                    CONCEAL_TOKENS);
    pthread_mutex_unlock(&freshness->lock);
    return report;
}

bool freshness_add_waiter(struct freshness *freshness, struct waiter *waiter)
{
    pthread_mutex_lock(&freshness->lock);
    size_t namesakes = 0;
    for (const struct waiter *other = freshness->waiters; other; other = other->next) {
        if (strcmp(other->cluster_name, waiter->cluster_name) == 0)
            namesakes++;
    }
    bool has_room = namesakes < FRESHNESS_MOST_WAITERS;
    if (has_room)
        DL_APPEND(freshness->waiters, waiter);
    pthread_mutex_unlock(&freshness->lock);
    return has_room;
}

void freshness_remove_waiter(struct freshness *freshness, struct waiter *waiter)
{
    pthread_mutex_lock(&freshness->lock);
    DL_DELETE(freshness->waiters, waiter);
    pthread_mutex_unlock(&freshness->lock);
}

bool freshness_has_waiters(struct freshness *freshness)
{
    pthread_mutex_lock(&freshness->lock);
    bool has_waiters = freshness->waiters != NULL;
    pthread_mutex_unlock(&freshness->lock);
    return has_waiters;
}

void freshness_wake_waiters(struct freshness *freshness)
{
    pthread_mutex_lock(&freshness->lock);
    wake_all(freshness);
    pthread_mutex_unlock(&freshness->lock);
}
