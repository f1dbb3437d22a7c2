#include "server/http/connection_table.h"

#include <sys/socket.h>
#include <utlist.h>

/* A handshake or request that is younger than this is taken to be making progress. */
#define STALLED_AFTER (1 * SECOND)

/* The time is written before the state, and entry_activity reads them in the other order. So another thread
 * may pair the old state with the new time, which is harmless, but never the new state with the old time,
 * which could drop a request that has only just begun. */
static void entry_set_state(struct connection_entry *entry, enum connection_state state, int64_t now)
{
    atomic_store_explicit(&entry->since, now, memory_order_relaxed);
    atomic_store_explicit(&entry->state, state, memory_order_release);
}

void connection_entry_set_busy(struct connection_entry *entry, int64_t now)
{
    entry_set_state(entry, CONNECTION_BUSY, now);
}

void connection_entry_set_idle(struct connection_entry *entry, int64_t now)
{
    entry_set_state(entry, CONNECTION_IDLE, now);
}

void connection_entry_set_deferred(struct connection_entry *entry, int64_t now)
{
    entry_set_state(entry, CONNECTION_DEFERRED, now);
}

bool connection_entry_is_idle(const struct connection_entry *entry)
{
    return entry->state == CONNECTION_IDLE;
}

struct activity {
    bool idle;
    bool deferred;
    bool stalled;
    int64_t age; /* of its present state */
};

static struct activity entry_activity(const struct connection_entry *entry, int64_t now)
{
    struct activity activity;
    enum connection_state state = entry->state;
    activity.idle = state == CONNECTION_IDLE;
    activity.deferred = state == CONNECTION_DEFERRED;
    activity.age = now - entry->since;
    activity.stalled = state == CONNECTION_BUSY && activity.age >= STALLED_AFTER;
    return activity;
}

static void entry_unlink(struct connection_entry *entry)
{
    if (!entry->list)
        return;
    DL_DELETE(entry->list->entries, entry);
    shares_remove(&entry->list->shares, &entry->item);
    entry->list = NULL;
}

static void entry_drop(struct connection_entry *entry, uint64_t *counter)
{
    (void)shutdown(entry->socket, SHUT_RDWR);
    entry->dropped = true;
    entry_unlink(entry);
    ++*counter;
}

/* With no memory to count it, the connection is dropped. */
static void table_link(struct connection_table *table, struct connection_list *list,
                       struct connection_entry *entry, const char *caller)
{
    if (!shares_add(&list->shares, &entry->item, caller, entry)) {
        entry_drop(entry, &table->over_limit);
        return;
    }
    shares_set_amount(&list->shares, &entry->item, 1);
    DL_APPEND(list->entries, entry);
    entry->list = list;
}

/* Drops the oldest connections of the addresses that have the most, until no more than this many are left. */
static void table_trim_unauthenticated(struct connection_table *table, size_t most)
{
    const struct shares *shares = &table->unauthenticated.shares;
    while (shares->amount > most)
        entry_drop(shares_largest(shares, NULL)->items->connection, &table->over_limit);
}

void connection_table_add(struct connection_table *table, struct connection_entry *entry, int socket,
                          const char *peer_host, int64_t now)
{
    *entry = (struct connection_entry){.socket = socket, .state = CONNECTION_BUSY, .since = now};
    pthread_mutex_lock(&table->lock);
    table_trim_unauthenticated(table, table->limits.unauthenticated - 1);
    table_link(table, &table->unauthenticated, entry, peer_host);
    pthread_mutex_unlock(&table->lock);
}

void connection_table_drop(struct connection_table *table, struct connection_entry *entry)
{
    pthread_mutex_lock(&table->lock);
    if (entry->list)
        entry_drop(entry, &table->over_limit);
    pthread_mutex_unlock(&table->lock);
}

void connection_table_remove(struct connection_table *table, struct connection_entry *entry)
{
    pthread_mutex_lock(&table->lock);
    entry_unlink(entry);
    pthread_mutex_unlock(&table->lock);
}

/* Stalled requests go first, then idle connections, then requests in progress; the oldest of each first. */
static bool is_dropped_before(struct activity a, struct activity b)
{
    if (a.stalled != b.stalled)
        return a.stalled;
    if (a.idle != b.idle)
        return a.idle;
    return a.age > b.age;
}

/* Returns whichever goes first: chosen, which may be NULL, or one of the share's other than spared. */
static struct connection_entry *share_choose_drop(const struct share *share, struct connection_entry *chosen,
                                                  const struct connection_entry *spared, int64_t now)
{
    for (const struct share_item *item = share->items; item; item = item->next) {
        struct connection_entry *entry = item->connection;
        if (entry == spared)
            continue;
        if (!chosen || is_dropped_before(entry_activity(entry, now), entry_activity(chosen, now)))
            chosen = entry;
    }
    return chosen;
}

/* While the callers together are over their limit, those with the most connections lose one. */
static void table_trim_authenticated(struct connection_table *table, const struct connection_entry *spared,
                                     int64_t now)
{
    const struct shares *shares = &table->authenticated.shares;
    while (shares->amount > table->limits.authenticated) {
        size_t most = shares_largest(shares, NULL)->amount;
        struct connection_entry *chosen = NULL;
        for (const struct share *share = shares->callers; share; share = share->next)
            if (share->amount == most)
                chosen = share_choose_drop(share, chosen, spared, now);
        if (!chosen)
            return;
        entry_drop(chosen, &table->over_limit);
    }
}

void connection_table_authenticate(struct connection_table *table, struct connection_entry *entry,
                                   const char *caller, int64_t now)
{
    pthread_mutex_lock(&table->lock);
    /* A connection that was dropped meanwhile stays dropped. */
    if (entry->list != &table->unauthenticated)
        goto out;
    entry_unlink(entry);
    table_link(table, &table->authenticated, entry, caller);
    if (!entry->list)
        goto out;
    if (entry->item.share->amount > table->limits.per_caller)
        entry_drop(share_choose_drop(entry->item.share, NULL, entry, now), &table->over_limit);
    table_trim_authenticated(table, entry, now);
out:
    pthread_mutex_unlock(&table->lock);
}

void connection_table_set_limits(struct connection_table *table, struct connection_limits limits, int64_t now)
{
    pthread_mutex_lock(&table->lock);
    table->limits = limits;
    table_trim_unauthenticated(table, limits.unauthenticated);
    table_trim_authenticated(table, NULL, now);
    pthread_mutex_unlock(&table->lock);
}

static bool is_past_deadline(struct activity activity)
{
    if (activity.deferred)
        return false;
    if (activity.idle)
        return activity.age >= CONNECTION_IDLE_TIMEOUT;
    return activity.age >= CONNECTION_BUSY_TIMEOUT;
}

static void table_drop_overdue(struct connection_table *table, const struct connection_list *list,
                               int64_t now)
{
    struct connection_entry *entry;
    struct connection_entry *next;
    DL_FOREACH_SAFE(list->entries, entry, next) {
        if (is_past_deadline(entry_activity(entry, now)))
            entry_drop(entry, &table->past_deadline);
    }
}

void connection_table_enforce_deadlines(struct connection_table *table, int64_t now)
{
    pthread_mutex_lock(&table->lock);
    table_drop_overdue(table, &table->unauthenticated, now);
    table_drop_overdue(table, &table->authenticated, now);
    pthread_mutex_unlock(&table->lock);
}

bool connection_table_free_descriptor(struct connection_table *table, int64_t now)
{
    bool droppable = false;
    pthread_mutex_lock(&table->lock);
    struct connection_entry *oldest = table->unauthenticated.entries;
    if (oldest) {
        /* A young one may be a good caller in its handshake, even the one that took the last descriptor. */
        struct activity activity = entry_activity(oldest, now);
        droppable = activity.idle || activity.stalled;
    }
    if (droppable)
        entry_drop(oldest, &table->over_limit);
    pthread_mutex_unlock(&table->lock);
    return droppable;
}

static size_t list_count_busy(const struct connection_list *list)
{
    size_t count = 0;
    for (const struct connection_entry *entry = list->entries; entry; entry = entry->next)
        if (!connection_entry_is_idle(entry))
            count++;
    return count;
}

struct connection_totals connection_table_totals(struct connection_table *table)
{
    pthread_mutex_lock(&table->lock);
    struct connection_totals totals = {
        .open = table->unauthenticated.shares.amount + table->authenticated.shares.amount,
        .busy = list_count_busy(&table->unauthenticated) + list_count_busy(&table->authenticated),
        .past_deadline = table->past_deadline,
        .over_limit = table->over_limit,
    };
    pthread_mutex_unlock(&table->lock);
    return totals;
}
