#include "server/api/cache_wait.h"

#include "cache/clock.h"

#include <stddef.h>

static void cache_wait_on_wake(struct waiter *waiter)
{
    const struct cache_wait *wait = (void *)((char *)waiter - offsetof(struct cache_wait, hold.waiter));
    exchange_wake(wait->exchange);
}

struct secret_lister cache_wait_open_lister(struct cache_wait *wait, struct cluster_lister *lister,
                                            struct cluster *cluster)
{
    struct secret_lister opened = cluster_lister_open(lister, cluster);
    if (wait->asked_at == 0)
        wait->asked_at = lister->asked_at;
    lister->asked_at = wait->asked_at;
    return opened;
}

enum cache_wait_result cache_wait_hold(struct cache_wait *wait, struct exchange *exchange,
                                       const struct cache_wait_terms *terms)
{
    int64_t now = clock_monotonic();
    if (wait->asked_at == 0)
        wait->asked_at = now;
    int64_t deadline = wait->asked_at + terms->max_wait;
    if (now >= deadline || !exchange->may_defer)
        return CACHE_WAIT_OVER;

    /* The name may have been found, lost or given to another cluster since the hold began. */
    if (wait->hold.cluster != terms->cluster)
        hold_end(&wait->hold);
    if (!wait->hold.freshness) {
        wait->exchange = exchange;
        wait->hold.waiter = (struct waiter){.wake = cache_wait_on_wake, .cluster_name = terms->cluster_name};
        if (!hold_begin(&wait->hold, terms->fleet, terms->cluster))
            return CACHE_WAIT_FULL;
        /* The cache may have changed between the verdict and the hold, with nobody there to wake. */
        exchange_wake(exchange);
    }
    exchange_defer(exchange, deadline);
    return CACHE_WAIT_HELD;
}

void cache_wait_end(struct cache_wait *wait)
{
    hold_end(&wait->hold);
}
