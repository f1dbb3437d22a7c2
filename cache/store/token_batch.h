/* Secrets on their way into a cluster, from any source: a whole list, or one watch event. Each is decoded
 * into a record, and reported to the observer if it is bad. Until it is applied, a batch changes nothing in
 * its cluster, so any one thread may fill it. */
#pragma once

#include "cache/decode/secret_object.h"
#include "cache/store/cluster.h"

struct token_batch {
    struct cluster *cluster; /* held */
    struct store store;
    token_id deleted; /* by a watch event; else zero */
    const char *file; /* the manifest being read, for reports; or NULL */
};

/* NULL when memory has run out. */
MUST_CHECK struct token_batch *token_batch_create(struct cluster *cluster);
void token_batch_free(struct token_batch *batch);

MUST_CHECK bool token_batch_add(struct token_batch *batch, const struct secret_object *object,
                                struct problem *problem);

/* For an API server's item with no name. It could be any token's, so a miss then proves nothing. */
void token_batch_add_nameless(struct token_batch *batch);

/* Call after a list's last item. */
MUST_CHECK bool token_batch_seal(struct token_batch *batch, struct problem *problem);

/* These two are for the event loop. A sealed list replaces the whole store. Where an event can't be stored,
 * the cluster is broken and the token's older version is gone. */
void token_batch_apply_list(struct token_batch *batch);
MUST_CHECK bool token_batch_apply_event(struct token_batch *batch, struct problem *problem);
