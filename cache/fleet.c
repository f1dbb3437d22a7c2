#include "cache/fleet.h"

#include "cache/clock.h"

#define LONGEST_UNREADY (10 * SECOND)
#define LONGEST_PAUSE (60 * SECOND)
enum {
    STARTING_TICK_MS = 20,
    TICK_MS = 1000,
};

/* Time alone can change a state, so each is looked at on every tick. */
struct freshness_check {
    int64_t now;
    bool all_attempted;
};

static void check_freshness(struct freshness_check *check, struct freshness *freshness)
{
    freshness_announce(freshness, check->now);
    if (!freshness_report(freshness, check->now).attempted)
        check->all_attempted = false;
}

static void check_cluster_freshness(void *check, struct cluster *cluster)
{
    check_freshness(check, &cluster->freshness);
}

static void fleet_on_tick(uv_timer_t *timer)
{
    struct fleet *fleet = timer->data;
    struct freshness_check check = {.now = clock_monotonic(), .all_attempted = true};
    fleet->heartbeat = check.now;
    registry_each(&fleet->registry, check_cluster_freshness, &check);
    for (size_t i = 0; i < fleet->discovery_count; i++)
        check_freshness(&check, &fleet->discoveries[i]);
    if (fleet->ready)
        return;
    if (!check.all_attempted && check.now - fleet->started < LONGEST_UNREADY)
        return;

    const char *message = "some clusters are still syncing";
    if (check.all_attempted)
        message = "every cluster has been tried";
    fleet->ready = true;
    observer_notify(&fleet->observer, (struct event){.type = EVENT_READY, .message = message});
    (void)uv_timer_start(timer, fleet_on_tick, TICK_MS, TICK_MS);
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
    (void)uv_timer_start(&fleet->timer, fleet_on_tick, 0, STARTING_TICK_MS);
    return transfers_start(&fleet->transfers, loop);
}

static void ignore_event(void *context, const struct event *event)
{
    (void)context;
    (void)event;
}

void fleet_stop(struct fleet *fleet)
{
    /* Clusters that go now have not been removed, so nobody need hear of it. */
    static const struct observer nobody = {ignore_event, NULL};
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

struct freshness *fleet_add_discovery(struct fleet *fleet, const char *preset_name)
{
    struct freshness *freshness = &fleet->discoveries[fleet->discovery_count];
    fleet->discovery_count++;
    freshness_init(freshness, fleet->registry.max_staleness, &fleet->observer,
                   (struct event){.type = EVENT_DISCOVERY_STATE, .source = preset_name});
    return freshness;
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
