/* A listener's open connections, with their deadlines and limits.
 *
 * Connections that have shown no valid certificate are counted apart from the rest, so a flood of them can
 * push out only its own kind. At a limit, the caller with the most connections loses one; until it has shown
 * a certificate, a caller is known by its address. The table drops a connection by shutting its socket down;
 * the worker that owns the connection notices that, and closes it.
 *
 * Any thread may call the connection_table functions. Times are monotonic. */
#pragma once

#include "auth/base/instant.h"
#include "server/http/shares.h"

#include <pthread.h>
#include <stdatomic.h>

#define CONNECTION_BUSY_TIMEOUT (15 * SECOND)
/* kube-apiserver keeps an idle connection for 90 s, and does not retry if it finds it closed. */
#define CONNECTION_IDLE_TIMEOUT (120 * SECOND)

/* Each is at least 1. */
struct connection_limits {
    size_t unauthenticated;
    size_t authenticated;
    size_t per_caller;
};

enum connection_state {
    CONNECTION_BUSY,     /* in a handshake or a request */
    CONNECTION_IDLE,     /* between requests */
    CONNECTION_DEFERRED, /* waiting for our answer, so it has no deadline here and is never stalled */
};

/* One connection's row in the table. The connection owns it. */
struct connection_entry {
    int socket;
    _Atomic enum connection_state state;
    _Atomic int64_t since; /* when it entered that state */
    atomic_bool dropped;
    struct connection_list *list; /* NULL once it has been dropped or removed */
    struct share_item item;       /* in that list's shares */
    struct connection_entry *prev, *next;
};

struct connection_list {
    struct connection_entry *entries; /* oldest first */
    struct shares shares;             /* each entry counts as 1 */
};

struct connection_totals {
    size_t open;
    size_t busy; /* or deferred */
    uint64_t past_deadline;
    uint64_t over_limit;
};

/* To start one, zero it and set the lock and the limits. */
struct connection_table {
    pthread_mutex_t lock;
    struct connection_limits limits;
    struct connection_list unauthenticated;
    struct connection_list authenticated;
    uint64_t past_deadline;
    uint64_t over_limit;
};

/* Adds a busy, unauthenticated connection. At the limit, another is dropped. */
void connection_table_add(struct connection_table *table, struct connection_entry *entry, int socket,
                          const char *peer_host, int64_t now);

/* Call before closing the socket, or the table could shut down whatever takes its number next. */
void connection_table_remove(struct connection_table *table, struct connection_entry *entry);

/* Counts the connection as this caller's. At a limit, another is dropped. */
void connection_table_authenticate(struct connection_table *table, struct connection_entry *entry,
                                   const char *caller, int64_t now);

/* Drops a connection for being over some other limit, unless it has been dropped already. */
void connection_table_drop(struct connection_table *table, struct connection_entry *entry);

/* Drops the connections that are over the new limits in all. */
void connection_table_set_limits(struct connection_table *table, struct connection_limits limits,
                                 int64_t now);

void connection_table_enforce_deadlines(struct connection_table *table, int64_t now);

/* For when descriptors have run out: drops the oldest unauthenticated connection, if it is idle or stalled.
 * Returns whether it did. */
bool connection_table_free_descriptor(struct connection_table *table, int64_t now);

struct connection_totals connection_table_totals(struct connection_table *table);

/* These run for every request, and take no lock. Only the connection's own worker may change its state. */
bool connection_entry_is_idle(const struct connection_entry *entry);
void connection_entry_set_busy(struct connection_entry *entry, int64_t now);
void connection_entry_set_idle(struct connection_entry *entry, int64_t now);
void connection_entry_set_deferred(struct connection_entry *entry, int64_t now);
