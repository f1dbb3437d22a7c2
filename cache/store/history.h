/* What this replica remembers of one cluster: reviews and deletions. It lives beside the store, which a
 * relist swaps, and it never decides a review. Any thread may call any of these. */
#pragma once

#include "auth/reason.h"
#include "cache/decode/record.h"

#include <pthread.h>

#define HISTORY_MOST_IDS 1024
#define HISTORY_DELETED_FOR (24 * HOUR)

/* Times are zero where nothing is remembered. */
struct token_history {
    struct instant granted;
    struct instant refused;
    enum reason refusal;
    struct instant deleted;
    struct instant expires; /* of the deleted token */
};

struct history_totals {
    uint64_t reviews[REASON_COUNT];
    struct instant since;          /* the history is complete after this time */
    struct instant caller_expires; /* the first expiry among the certificates that ask for reviews */
};

struct history {
    pthread_mutex_t lock;
    struct history_totals totals;
    struct instant caller_seen;     /* when the certificate behind totals.caller_expires last asked */
    struct history_entry *reviewed; /* a hash table by ID, oldest first */
    struct history_entry *deleted;  /* the same */
};

void history_init(struct history *history, struct instant now);
void history_destroy(struct history *history);

/* id is zero for a token of another shape. caller_expires is zero unless the caller showed the cluster's
 * own certificate. */
void history_reviewed(struct history *history, token_id id, enum reason reason, struct instant caller_expires,
                      struct instant now);
void history_deleted(struct history *history, const struct record *secret, struct instant now);

struct token_history history_of_token(struct history *history, token_id id, struct instant now);
struct history_totals history_totals(struct history *history);

/* Like totals.since, but it also counts deletions older than HISTORY_DELETED_FOR as missing. */
struct instant history_whole_since(struct history *history, struct instant now);
