/* What this replica remembers of one cluster: reviews, admissions and deletions. It lives beside the store,
 * which a relist swaps, and it never decides a review. Any thread may call any of these. */
#pragma once

#include "cache/store/history_state.h"

/* Times are zero where nothing is remembered. */
struct token_history {
    struct instant granted;
    struct instant refused;
    enum reason refusal;
    struct instant deleted;
    struct instant expires; /* of the deleted token */

    /* The join gate's last decision, dry runs aside. */
    struct instant gated;
    enum reason gate_reason;
    char gate_node[HISTORY_NODE_SIZE]; /* or empty */
};

struct history_review {
    token_id id; /* for a token of another shape, zero or the ID that it starts with */
    enum reason reason;
    const char *shape_fault;       /* from token_shape_fault, or NULL */
    bool stored;                   /* whether the cache had a Secret for the ID */
    struct instant caller_expires; /* zero unless the caller showed the cluster's own certificate */
    bool is_probe;                 /* a test of the webhook and no join, so it is only counted */
};
void history_reviewed(struct history *history, const struct history_review *review, struct instant now);

struct history_admission {
    bool judged; /* false where the request was no concern of the gate */
    token_id id; /* or zero */
    enum reason reason;
    struct span node; /* printable and shorter than HISTORY_NODE_SIZE, or empty */
    bool dry_run;
    struct instant caller_expires; /* these two are as for a review */
    bool is_probe;
};
void history_admitted(struct history *history, const struct history_admission *admission, struct instant now);

/* The history may take its own reference to the record. Give all the deletions of one relist the same time.
 * Those that can't be kept then cost almost nothing. */
void history_deleted(struct history *history, struct record *secret, struct instant now);

struct token_history history_of_token(struct history *history, token_id id, struct instant now);

/* The record that a token had when it was deleted, for the caller to release. NULL if it is not kept. */
MUST_CHECK struct record *history_deleted_record(struct history *history, token_id id, struct instant now);

/* The reviews of one ID that had one reason, its gate decisions for one reason and node, or its deletions. */
struct activity_item {
    token_id id;
    bool is_deletion;
    bool is_gate_decision;
    bool dry_run;
    const char *node;        /* or NULL; it is freed with the items */
    const char *shape_fault; /* of the latest malformed attempt; static, or NULL */
    enum reason reason;      /* for a deletion: what the right secret would have got then, policy aside */
    struct instant time;     /* of the latest */
    uint64_t count;
    uint64_t sequence; /* larger for a later one */
};

struct activity {
    struct activity_item *items; /* newest first; the caller frees it */
    size_t count;
};

/* All that is remembered, as of one moment. False when memory has run out. */
MUST_CHECK bool history_activity(struct history *history, struct instant now, struct activity *out);

struct history_totals history_totals(struct history *history);

/* Like totals.since, but it also counts deletions older than HISTORY_DELETED_FOR as missing. */
struct instant history_whole_since(struct history *history, struct instant now);
