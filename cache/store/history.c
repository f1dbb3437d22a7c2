#include "cache/store/history.h"

#include <stdlib.h>
#include <uthash.h>

/* A certificate that has not called for this long has probably been replaced. */
#define CALLER_FORGOTTEN_AFTER (10 * MINUTE)

struct memory {
    token_id id;
    struct instant touched;
    struct token_history token_history;
    UT_hash_handle hh;
};

void history_init(struct history *history, struct instant now)
{
    *history = (struct history){.lock = PTHREAD_MUTEX_INITIALIZER, .totals.since = now};
}

static void forget_all(struct memory *table)
{
    struct memory *memory = table;
    HASH_CLEAR(hh, table);
    while (memory) {
        struct memory *next = memory->hh.next;
        free(memory);
        memory = next;
    }
}

void history_destroy(struct history *history)
{
    forget_all(history->reviewed);
    forget_all(history->deleted);
    pthread_mutex_destroy(&history->lock);
}

static void admit_gap(struct history *history, struct instant until)
{
    if (history->totals.since.micros < until.micros)
        history->totals.since = until;
}

static struct memory *find(struct memory *table, token_id id)
{
    struct memory *memory;
    HASH_FIND(hh, table, &id, sizeof id, memory);
    return memory;
}

/* Makes id the table's newest memory, in place of the oldest where it is full. NULL if memory has run out. */
static struct token_history *touch(struct history *history, struct memory **table, token_id id,
                                   struct instant now)
{
    struct memory *memory = find(*table, id);
    if (!memory && HASH_COUNT(*table) >= HISTORY_MOST_IDS) {
        memory = *table;
        admit_gap(history, memory->touched);
        memory->token_history = (struct token_history){0};
    }
    if (memory)
        HASH_DELETE(hh, *table, memory);
    else
        memory = calloc(1, sizeof *memory);
    if (memory) {
        memory->id = id;
        memory->touched = now;
        HASH_ADD(hh, *table, id, sizeof id, memory);
        if (memory->hh.tbl)
            return &memory->token_history;
    }
    free(memory);
    admit_gap(history, now);
    return NULL;
}

/* Of the certificates in use, keeps the one that expires first. */
static void note_caller(struct history *history, struct instant expires, struct instant now)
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
        note_caller(history, caller_expires, now);
    struct token_history *token_history = id != 0 ? touch(history, &history->reviewed, id, now) : NULL;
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
    struct token_history *token_history = touch(history, &history->deleted, secret->facts.id, now);
    if (token_history)
        *token_history = (struct token_history){.deleted = now, .expires = secret->facts.expires};
    pthread_mutex_unlock(&history->lock);
}

static bool is_too_old(const struct memory *deleted, struct instant now)
{
    return now.micros - deleted->touched.micros > HISTORY_DELETED_FOR;
}

struct token_history history_of_token(struct history *history, token_id id, struct instant now)
{
    pthread_mutex_lock(&history->lock);
    const struct memory *reviewed = find(history->reviewed, id);
    const struct memory *deleted = find(history->deleted, id);
    struct token_history token_history = reviewed ? reviewed->token_history : (struct token_history){0};
    if (deleted && !is_too_old(deleted, now)) {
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
    for (const struct memory *deleted = history->deleted; deleted && is_too_old(deleted, now);
         deleted = deleted->hh.next)
        admit_gap(history, deleted->touched);
    struct instant since = history->totals.since;
    pthread_mutex_unlock(&history->lock);
    return since;
}
