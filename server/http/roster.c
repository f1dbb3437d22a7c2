#include "server/http/roster.h"

#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

/* A request younger than this is being served, not stalled. */
#define STALLED_AFTER (1 * SECOND)

static void unseat(struct seat *seat)
{
    if (!seat->room)
        return;
    DL_DELETE(seat->room->seats, seat);
    seat->room->count--;
    seat->room = NULL;
}

static void seat_in(struct room *room, struct seat *seat)
{
    DL_APPEND(room->seats, seat);
    room->count++;
    seat->room = room;
}

static void drop(struct seat *seat, uint64_t *counter)
{
    (void)shutdown(seat->socket, SHUT_RDWR);
    unseat(seat);
    ++*counter;
}

void roster_enter(struct roster *roster, struct seat *seat, int socket, int64_t now)
{
    *seat = (struct seat){.socket = socket, .since = now};
    pthread_mutex_lock(&roster->lock);
    if (roster->strangers.count >= roster->limits.strangers)
        drop(roster->strangers.seats, &roster->over_limit);
    seat_in(&roster->strangers, seat);
    pthread_mutex_unlock(&roster->lock);
}

void roster_leave(struct roster *roster, struct seat *seat)
{
    pthread_mutex_lock(&roster->lock);
    unseat(seat);
    pthread_mutex_unlock(&roster->lock);
}

/* Higher goes first: stalled requests, then idle connections, then requests being served; older within each.
 */
static int64_t dispensability(const struct seat *seat, int64_t now)
{
    int64_t since = seat->since;
    if (since < 0)
        return STALLED_AFTER + now + since;
    return now - since < STALLED_AFTER ? now - since : HOUR + now - since;
}

/* Drops one of the caller's seats, or anyone's where caller is NULL, if they number limit. */
static void make_way(struct roster *roster, const char *caller, size_t limit, int64_t now)
{
    if (roster->known.count < limit)
        return;
    struct seat *victim = NULL;
    size_t count = 0;
    for (struct seat *seat = roster->known.seats; seat; seat = seat->next) {
        if (caller && strcmp(seat->caller, caller) != 0)
            continue;
        count++;
        if (!victim || dispensability(seat, now) > dispensability(victim, now))
            victim = seat;
    }
    if (victim && count >= limit)
        drop(victim, &roster->over_limit);
}

void roster_recognize(struct roster *roster, struct seat *seat, const char *caller, int64_t now)
{
    pthread_mutex_lock(&roster->lock);
    if (seat->room == &roster->strangers) {
        make_way(roster, caller, roster->limits.per_caller, now);
        make_way(roster, NULL, roster->limits.known, now);
        unseat(seat);
        seat->caller = caller;
        seat_in(&roster->known, seat);
    }
    pthread_mutex_unlock(&roster->lock);
}

bool seat_is_idle(const struct seat *seat)
{
    return seat->since < 0;
}

void seat_set_busy(struct seat *seat, int64_t now)
{
    atomic_store_explicit(&seat->since, now, memory_order_relaxed);
}

void seat_set_idle(struct seat *seat, int64_t now)
{
    atomic_store_explicit(&seat->since, -now, memory_order_relaxed);
}

static void enforce_in(struct roster *roster, const struct room *room, int64_t now)
{
    struct seat *seat;
    struct seat *next;
    DL_FOREACH_SAFE(room->seats, seat, next) {
        int64_t since = seat->since;
        if (since < 0 ? now + since >= ROSTER_IDLE_TIME : now - since >= ROSTER_REQUEST_TIME)
            drop(seat, &roster->past_deadline);
    }
}

void roster_enforce_deadlines(struct roster *roster, int64_t now)
{
    pthread_mutex_lock(&roster->lock);
    enforce_in(roster, &roster->strangers, now);
    enforce_in(roster, &roster->known, now);
    pthread_mutex_unlock(&roster->lock);
}

bool roster_make_room(struct roster *roster, int64_t now)
{
    pthread_mutex_lock(&roster->lock);
    struct seat *oldest = roster->strangers.seats;
    /* A young one may be a good caller in its handshake, even the one that took the last descriptor. */
    bool found = oldest && dispensability(oldest, now) >= STALLED_AFTER;
    if (found)
        drop(oldest, &roster->over_limit);
    pthread_mutex_unlock(&roster->lock);
    return found;
}

static size_t count_busy(const struct room *room)
{
    size_t count = 0;
    for (const struct seat *seat = room->seats; seat; seat = seat->next)
        count += !seat_is_idle(seat);
    return count;
}

struct roster_totals roster_totals(struct roster *roster)
{
    pthread_mutex_lock(&roster->lock);
    struct roster_totals totals = {roster->strangers.count + roster->known.count,
                                   count_busy(&roster->strangers) + count_busy(&roster->known),
                                   roster->past_deadline, roster->over_limit};
    pthread_mutex_unlock(&roster->lock);
    return totals;
}
