/* What this replica remembers of one cluster: reviews and deletions. It lives beside the store, which a
 * relist swaps, and it never decides a review. Any thread may call any of these. */
#pragma once

#include "auth/reason.h"
#include "cache/decode/record.h"

#include <pthread.h>

#define HISTORY_MOST_OF_A_KIND 1024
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

/* A full kind forgets only its own oldest entry. So what anyone can cause at will never erases what took a
 * real token to cause. */
enum history_kind {
    HISTORY_UNKNOWN_ID,   /* any answer for an ID that the cluster is not known to have had */
    HISTORY_WRONG_SECRET, /* a known ID with a wrong secret */
    HISTORY_UNCHECKED,    /* a known ID, refused whatever its secret */
    HISTORY_REFUSED,      /* the right secret, refused by a later rule or by policy */
    HISTORY_GRANTED,
    HISTORY_DELETED,
    HISTORY_KIND_COUNT,
};

struct history_list {
    struct history_entry *oldest;
    size_t length;
};

struct history {
    pthread_mutex_t lock;
    struct history_totals totals;
    struct instant caller_seen;    /* when the certificate behind totals.caller_expires last asked */
    struct history_entry *entries; /* a hash table, with one entry for each ID and outcome */
    struct history_list kinds[HISTORY_KIND_COUNT]; /* each entry is in one of these */
    uint64_t updates;
};

void history_init(struct history *history, struct instant now);
void history_destroy(struct history *history);

struct history_review {
    token_id id; /* zero for a token of another shape */
    enum reason reason;
    bool stored;                   /* whether the cache had a Secret for the ID */
    struct instant caller_expires; /* zero unless the caller showed the cluster's own certificate */
};
void history_reviewed(struct history *history, const struct history_review *review, struct instant now);

/* Give all the deletions of one relist the same time. Those that can't be kept then cost almost nothing. */
void history_deleted(struct history *history, const struct record *secret, struct instant now);

struct token_history history_of_token(struct history *history, token_id id, struct instant now);
struct history_totals history_totals(struct history *history);

/* Like totals.since, but it also counts deletions older than HISTORY_DELETED_FOR as missing. */
struct instant history_whole_since(struct history *history, struct instant now);
