#include "cache/fleet.h"

#include "cache/clock.h"

#define LONGEST_UNREADY (10 * SECOND)
#define LONGEST_PAUSE (60 * SECOND)
enum {
    STARTING_TICK_MS = 20,
    TICK_MS = 1000,
};

struct round {
    int64_t now;
    bool waiting; /* for some first attempt */
};

static void review_freshness(struct round *round, struct freshness *freshness)
{
    freshness_announce(freshness, round->now);
    round->waiting = round->waiting || !freshness_report(freshness, round->now).attempted;
}

static void review_cluster(void *round, struct cluster *cluster)
{
    review_freshness(round, &cluster->freshness);
}

static void on_tick(uv_timer_t *timer)
{
    struct fleet *fleet = timer->data;
    struct round round = {.now = clock_monotonic(), .waiting = fleet->ready};
    fleet->heartbeat = round.now;
    registry_each(&fleet->registry, review_cluster, &round);
    for (size_t i = 0; i < fleet->discovery_count; i++)
        review_freshness(&round, &fleet->discoveries[i]);
    if (!fleet->ready && (!round.waiting || round.now - fleet->started >= LONGEST_UNREADY)) {
        fleet->ready = true;
        observer_notify(&fleet->observer,
                        (struct event){.type = EVENT_READY,
                                       .message = round.waiting ? "some clusters are still syncing"
                                                                : "every cluster has been tried"});
        (void)uv_timer_start(timer, on_tick, TICK_MS, TICK_MS);
    }
}

bool fleet_start(struct fleet *fleet, uv_loop_t *loop, int64_t max_staleness, struct observer observer)
{
    *fleet =
        (struct fleet){.observer = observer, .started = clock_monotonic(), .heartbeat = clock_monotonic()};
    registry_init(&fleet->registry, max_staleness, &fleet->observer);
    followers_start(&fleet->followers, loop, &fleet->observer);
    rate_limiter_start(&fleet->rate_limiter, loop);
    (void)uv_timer_init(loop, &fleet->timer);
    fleet->timer.data = fleet;
    (void)uv_timer_start(&fleet->timer, on_tick, 0, STARTING_TICK_MS);
    return transfers_start(&fleet->transfers, loop);
}

static void ignore(void *context, const struct event *event)
{
    (void)context, (void)event;
}

void fleet_stop(struct fleet *fleet)
{
    /* Clusters that go now have not been removed, so nobody need hear of it. */
    static const struct observer nobody = {ignore, NULL};
    fleet->registry.observer = &nobody;
    uv_close((uv_handle_t *)&fleet->timer, NULL);
    followers_stop(&fleet->followers);
    rate_limiter_stop(&fleet->rate_limiter);
    transfers_stop(&fleet->transfers);
}

void fleet_destroy(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->discovery_count; i++)
        freshness_destroy(&fleet->discoveries[i]);
    registry_destroy(&fleet->registry);
}

bool fleet_ready(struct fleet *fleet)
{
    return fleet->ready;
}

bool fleet_alive(struct fleet *fleet)
{
    return clock_monotonic() - fleet->heartbeat < LONGEST_PAUSE;
}

struct freshness_report fleet_discovery_report(struct fleet *fleet)
{
    struct freshness_report report = {.state = CACHE_LIVE};
    for (size_t i = 0; i < fleet->discovery_count && report.state == CACHE_LIVE; i++)
        report = freshness_report(&fleet->discoveries[i], clock_monotonic());
    return report;
}
