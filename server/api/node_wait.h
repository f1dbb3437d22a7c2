/* Putting a request's answer off until a Node has been read. No thread waits.
 * Only the exchange's worker may call these. */
#pragma once

#include "cache/node_read.h"
#include "server/http/exchange.h"

/* It starts zeroed. */
struct node_wait {
    struct node_read *read;  /* NULL outside a wait */
    struct cluster *cluster; /* held */
    int64_t deadline;        /* monotonic */
};

struct node_wait_terms {
    struct node_reads *reads;
    struct cluster *cluster; /* the one that has the request's cluster name now */
    struct span name;        /* a valid DNS subdomain */
    token_id asker;          /* or zero */
};

/* The first call starts the read. False where the exchange has been deferred: call again when it resumes.
 * Otherwise the wait is over, and if the Node is NODE_UNREADABLE, cause says why. */
MUST_CHECK bool node_wait_poll(struct node_wait *wait, struct exchange *exchange,
                               const struct node_wait_terms *terms, struct node *out, struct problem *cause);

/* Once it returns, the read wakes the exchange no more. Outside a wait it does nothing. */
void node_wait_end(struct node_wait *wait);
