#include "cache/kube/schedule.h"

#include "cache/clock.h"

#define FIRST_BACKOFF (500 * MILLISECOND)
#define LONGEST_BACKOFF (10 * SECOND)

static int64_t at_least(int64_t value, int64_t least)
{
    if (value < least)
        return least;
    return value;
}

static int64_t at_most(int64_t value, int64_t most)
{
    if (value > most)
        return most;
    return value;
}

int64_t schedule_watch_duration(struct freshness *freshness, int64_t now)
{
    /* About half of what is left of the bound, so that one watch can fail and the next still be in time. */
    int64_t left = at_least(freshness->max_staleness - freshness_report(freshness, now).contact_age, 0);
    int64_t duration = at_most(clock_jitter(left * 14 / 30, left * 16 / 30), freshness->max_staleness / 2);
    return at_least(duration / SECOND, 1) * SECOND;
}

int64_t schedule_watch_margin(const struct freshness *freshness)
{
    return at_least(freshness->max_staleness / 6, 800 * MILLISECOND);
}

int64_t schedule_probe_timeout(const struct freshness *freshness)
{
    return at_least(freshness->max_staleness / 2, 2 * SECOND);
}

/* By default a minute, which is how long an API server lets a list run. */
int64_t schedule_page_timeout(const struct freshness *freshness)
{
    return at_least(2 * freshness->max_staleness, 5 * SECOND);
}

int64_t schedule_relist_age(const struct freshness *freshness)
{
    /* A list starts only when a watch ends, and the last fifth of the bound is left for the list itself. */
    int64_t latest = freshness_consistency_bound(freshness) * 4 / 5 - freshness->max_staleness / 2;
    latest = at_most(latest, freshness->max_staleness * 15 / 2);
    return clock_jitter(latest * 4 / 5, latest);
}

int64_t schedule_backoff(unsigned failures, int64_t retry_after)
{
    int64_t ceiling = at_most(FIRST_BACKOFF << at_most(failures, 8), LONGEST_BACKOFF);
    int64_t delay = clock_jitter(ceiling / 2, ceiling);
    if (retry_after == 0)
        return delay;
    return at_least(delay, retry_after + clock_jitter(FIRST_BACKOFF / 10, FIRST_BACKOFF / 2));
}
