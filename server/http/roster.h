/* A listener's open connections, with their deadlines and limits. Those with no valid certificate have a room
 * of their own, so they can crowd out only each other. A connection is dropped by shutting its socket down,
 * which its own worker then notices. Any thread may call these. Times are monotonic. */
#pragma once

#include "auth/base/instant.h"

#include <pthread.h>
#include <stdatomic.h>

#define ROSTER_REQUEST_TIME (15 * SECOND)
#define ROSTER_IDLE_TIME \
    (120 * SECOND) /* kube-apiserver keeps one for 90 s, and does not retry if it has gone */

struct roster_limits {
    size_t strangers;
    size_t known;
    size_t per_caller;
};

struct seat {
    int socket;
    _Atomic int64_t since; /* when its request or handshake began; negated, when it fell idle */
    struct room *room;     /* NULL once dropped */
    const char *caller;
    struct seat *prev, *next;
};

struct room {
    struct seat *seats; /* oldest first */
    size_t count;
};

struct roster_totals {
    size_t open;
    size_t busy;
    uint64_t past_deadline;
    uint64_t over_limit;
};

struct roster {
    pthread_mutex_t lock;
    struct roster_limits limits;
    struct room strangers;
    struct room known;
    uint64_t past_deadline;
    uint64_t over_limit;
};

/* A seat starts as a stranger's. It must leave before its socket is closed. */
void roster_enter(struct roster *roster, struct seat *seat, int socket, int64_t now);
void roster_leave(struct roster *roster, struct seat *seat);

/* caller is borrowed, and must not change, until the seat leaves. */
void roster_recognize(struct roster *roster, struct seat *seat, const char *caller, int64_t now);

/* These take no lock. Only the seat's own worker calls them. */
bool seat_is_idle(const struct seat *seat);
void seat_set_busy(struct seat *seat, int64_t now);
void seat_set_idle(struct seat *seat, int64_t now);

void roster_enforce_deadlines(struct roster *roster, int64_t now);

/* Frees a descriptor for a newcomer, at a stalled stranger's cost. False if there is none. */
bool roster_make_room(struct roster *roster, int64_t now);

struct roster_totals roster_totals(struct roster *roster);
