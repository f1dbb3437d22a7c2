/* Holding a review until the cache can vouch for its answer. While a review is held, its cluster's source is
 * told to hurry, again and again; each source limits how often that makes it try.
 *
 * A review that can't be answered yet goes like this, on any one thread:
 *
 *   1. hold_begin. If that fails, answer now.
 *   2. Find the cluster and judge again, since the cache may have changed just before step 1.
 *   3. If the review must still wait, do so until the waiter is woken or the time is up, and go to step 2.
 *      Where step 2 found another cluster than hold.cluster, call hold_end and go to step 1 first.
 *   4. hold_end, and answer. */
#pragma once

#include "cache/fleet.h"

struct hold {
    struct waiter waiter;
    struct cluster *cluster;     /* held; NULL where the review waits for discovery */
    struct freshness *freshness; /* that it waits on; NULL outside a hold */
};

/* Set the waiter's fields first. cluster is NULL for a name that discovery can't yet call unknown.
 * False where too many reviews are held for that name already. */
MUST_CHECK bool hold_begin(struct hold *hold, struct fleet *fleet, struct cluster *cluster);

/* Once it returns, the waiter is woken no more. Outside a hold it does nothing. */
void hold_end(struct hold *hold);
