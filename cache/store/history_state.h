/* What a history holds, and its bounds. Only history.c and history_table.c look inside one. */
#pragma once

#include "auth/reason.h"
#include "cache/decode/record.h"
#include "cache/name_table.h"

#include <pthread.h>

#define HISTORY_MOST_OF_A_KIND 1024
#define HISTORY_DELETED_FOR (24 * HOUR)

/* The records of deleted tokens are kept up to these sizes. Past them, only the deletion is remembered. */
#define HISTORY_RECORD_BYTES (256 * KIB)
#define HISTORY_LARGEST_RECORD (16 * KIB)

/* Room for a node's name, and its NUL. */
#define HISTORY_NODE_SIZE 256

struct history_totals {
    uint64_t reviews[REASON_COUNT];
    uint64_t admissions[2][REASON_COUNT]; /* real ones, then dry runs */
    struct instant since;                 /* the history is complete after this time */
    struct instant caller_expires;        /* the first expiry among the certificates that ask for reviews */
    struct instant last_review;           /* of a token of any shape, probes aside; zero if there was none */
    struct instant last_call;             /* the same, but only from the cluster's own certificate */
    struct instant last_admission;        /* like last_call, for the join gate */
};

/* A full kind forgets only one of its own entries. So what anyone can cause at will never erases what took a
 * real token to cause. */
enum history_kind {
    HISTORY_UNKNOWN_ID,   /* any answer for an ID that the cluster is not known to have had */
    HISTORY_MALFORMED,    /* a known ID, in text that is no token */
    HISTORY_WRONG_SECRET, /* a known ID with a wrong secret */
    HISTORY_UNCHECKED,    /* a known ID, refused whatever its secret */
    HISTORY_REFUSED,      /* the right secret, refused by a later rule or by policy */
    HISTORY_GRANTED,
    HISTORY_DELETED,
    HISTORY_ADMITTED, /* this and all that follow are the join gate's */
    HISTORY_NODE_TAKEN,
    HISTORY_DENIED, /* by the join gate, for any other reason */
    HISTORY_DRY_RUN,
    HISTORY_LAST_GATED, /* a copy of each token's last gate decision, which is no activity of its own */
    HISTORY_KIND_COUNT,
};

struct history_list {
    struct history_entry *oldest;
    size_t length;
};

struct history {
    pthread_mutex_t lock;
    struct history_totals totals;
    struct instant caller_seen; /* when the certificate behind totals.caller_expires last asked */
    struct name_table entries;  /* one for each ID, outcome and node */
    struct history_list kinds[HISTORY_KIND_COUNT]; /* each entry is in one of these */
    uint64_t updates;
    size_t node_bytes;   /* of all the entries' node names, each with its NUL */
    size_t record_bytes; /* of the deleted tokens that are kept */
};

void history_init(struct history *history, struct instant now);
void history_destroy(struct history *history);
