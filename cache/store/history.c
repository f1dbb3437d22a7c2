#include "cache/store/history.h"

#include <stdlib.h>
#include <uthash.h>

/* A certificate that has not called for this long has probably been replaced. */
#define CALLER_FORGOTTEN_AFTER (10 * MINUTE)

struct history_entry {
    token_id id;
    struct instant updated;
    struct token_history token_history;
    UT_hash_handle hh;
};

void history_init(struct history *history, struct instant now)
{
    *history = (struct history){.lock = PTHREAD_MUTEX_INITIALIZER, .totals.since = now};
}

static void free_history_table(struct history_entry *table)
{
    struct history_entry *entry = table;
    HASH_CLEAR(hh, table);
    while (entry) {
        struct history_entry *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}

void history_destroy(struct history *history)
{
    free_history_table(history->reviewed);
    free_history_table(history->deleted);
    pthread_mutex_destroy(&history->lock);
}

/* Records that events up to this time may be missing. */
static void mark_incomplete_until(struct history *history, struct instant until)
{
    if (history->totals.since.micros < until.micros)
        history->totals.since = until;
}

static struct history_entry *find_history_entry(struct history_entry *table, token_id id)
{
    struct history_entry *entry;
    HASH_FIND(hh, table, &id, sizeof id, entry);
    return entry;
}

/* Returns the history of id, which becomes the table's newest entry. A full table evicts its oldest entry to
 * make room. NULL if memory has run out. */
static struct token_history *upsert_history_entry(struct history *history, struct history_entry **table,
                                                  token_id id, struct instant now)
{
    struct history_entry *entry = find_history_entry(*table, id);
    if (!entry && HASH_COUNT(*table) >= HISTORY_MOST_IDS) {
        entry = *table;
        mark_incomplete_until(history, entry->updated);
        entry->token_history = (struct token_history){0};
    }

    /* uthash keeps the order of insertion, so an entry becomes the newest by being added again. */
    if (entry)
        HASH_DELETE(hh, *table, entry);
    else
        entry = calloc(1, sizeof *entry);
    if (!entry)
        goto no_memory;
    entry->id = id;
    entry->updated = now;
    HASH_ADD(hh, *table, id, sizeof id, entry);
    if (!entry->hh.tbl)
        goto no_memory;
    return &entry->token_history;

no_memory:
    free(entry);
    mark_incomplete_until(history, now);
    return NULL;
}

/* Of the certificates in use, keeps the one that expires first. */
static void note_caller_expiry(struct history *history, struct instant expires, struct instant now)
{
    if (expires.micros <= history->totals.caller_expires.micros ||
        now.micros - history->caller_seen.micros > CALLER_FORGOTTEN_AFTER) {
        history->totals.caller_expires = expires;
        history->caller_seen = now;
    }
}

void history_reviewed(struct history *history, token_id id, enum reason reason, struct instant caller_expires,
                      struct instant now)
{
    pthread_mutex_lock(&history->lock);
    history->totals.reviews[reason]++;
    if (caller_expires.micros != 0)
        note_caller_expiry(history, caller_expires, now);
    struct token_history *token_history = NULL;
    if (id != 0)
        token_history = upsert_history_entry(history, &history->reviewed, id, now);
    if (token_history && reason == REASON_OK) {
        token_history->granted = now;
    } else if (token_history) {
        token_history->refused = now;
        token_history->refusal = reason;
    }
    pthread_mutex_unlock(&history->lock);
}

void history_deleted(struct history *history, const struct record *secret, struct instant now)
{
    pthread_mutex_lock(&history->lock);
    struct token_history *token_history =
        upsert_history_entry(history, &history->deleted, secret->facts.id, now);
    if (token_history)
        *token_history = (struct token_history){.deleted = now, .expires = secret->facts.expires};
    pthread_mutex_unlock(&history->lock);
}

static bool deletion_is_too_old(const struct history_entry *deleted, struct instant now)
{
    return now.micros - deleted->updated.micros > HISTORY_DELETED_FOR;
}

struct token_history history_of_token(struct history *history, token_id id, struct instant now)
{
    pthread_mutex_lock(&history->lock);
    const struct history_entry *reviewed = find_history_entry(history->reviewed, id);
    const struct history_entry *deleted = find_history_entry(history->deleted, id);
    struct token_history token_history = {0};
    if (reviewed)
        token_history = reviewed->token_history;
    if (deleted && !deletion_is_too_old(deleted, now)) {
        token_history.deleted = deleted->token_history.deleted;
        token_history.expires = deleted->token_history.expires;
    }
    pthread_mutex_unlock(&history->lock);
    return token_history;
}

struct history_totals history_totals(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    struct history_totals totals = history->totals;
    pthread_mutex_unlock(&history->lock);
    return totals;
}

struct instant history_whole_since(struct history *history, struct instant now)
{
    pthread_mutex_lock(&history->lock);
    for (const struct history_entry *deleted = history->deleted; deleted; deleted = deleted->hh.next) {
        if (!deletion_is_too_old(deleted, now))
            break;
        mark_incomplete_until(history, deleted->updated);
    }
    struct instant since = history->totals.since;
    pthread_mutex_unlock(&history->lock);
    return since;
}
