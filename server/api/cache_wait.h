/* Holding a request until the cache can vouch for its answer, for --max-wait at most. No thread waits.
 *
 * A route judges as usual. Where the answer might yet change, it calls cache_wait_hold in place of replying,
 * and is called again whenever the cache changes and when the time is up. Once it has its verdict it calls
 * cache_wait_end. It may then defer the exchange again for an event of its own.
 *
 * Only the exchange's worker may call these. */
#pragma once

#include "cache/hold.h"
#include "server/http/exchange.h"

/* It starts zeroed, and must not move while the request is held. */
struct cache_wait {
    struct hold hold;
    struct exchange *exchange;
    int64_t asked_at; /* monotonic; when the request was first judged */
};

struct cache_wait_terms {
    struct fleet *fleet;
    struct cluster *cluster;  /* NULL where discovery may yet find it */
    const char *cluster_name; /* borrowed until cache_wait_end */
    int64_t max_wait;
};

enum cache_wait_result {
    CACHE_WAIT_OVER, /* the time is up, or the server is stopping */
    CACHE_WAIT_FULL, /* too many requests are held for this cluster */
    CACHE_WAIT_HELD, /* the exchange has been deferred */
};

/* Opens a lister for which the request is as old as it was when it first came here. */
struct secret_lister cache_wait_open_lister(struct cache_wait *wait, struct cluster_lister *lister,
                                            struct cluster *cluster);

/* Unless the result is CACHE_WAIT_HELD, the route must answer now. */
MUST_CHECK enum cache_wait_result cache_wait_hold(struct cache_wait *wait, struct exchange *exchange,
                                                  const struct cache_wait_terms *terms);

/* Once it returns, the cache wakes the exchange no more. Outside a hold it does nothing. */
void cache_wait_end(struct cache_wait *wait);
