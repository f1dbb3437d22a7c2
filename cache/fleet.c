#include "cache/fleet.h"

#include "cache/clock.h"

#include <utlist.h>

#define LONGEST_UNREADY (10 * SECOND)
#define LONGEST_PAUSE (60 * SECOND)
enum {
    STARTING_TICK_MS = 20,
    TICK_MS = 1000,
    DEMAND_TICK_MS = 50,
};

/* Time alone can change a state, so each is looked at on every tick. */
struct freshness_check {
    int64_t now;
    bool all_attempted; /* starts false once the fleet is ready, which spares a report on each cluster */
};

static void check_freshness(struct freshness_check *check, struct freshness *freshness)
{
    freshness_announce(freshness, check->now);
    if (check->all_attempted)
        check->all_attempted = freshness_report(freshness, check->now).attempted;
}

static void check_cluster_freshness(void *check, struct cluster *cluster)
{
    check_freshness(check, &cluster->freshness);
}

static bool is_every_name_known(struct fleet *fleet, int64_t now)
{
    for (size_t i = 0; i < fleet->discovery_count; i++) {
        if (!freshness_report(&fleet->discoveries[i].freshness, now).listed)
            return false;
    }
    return true;
}

static void fleet_on_tick(uv_timer_t *timer)
{
    struct fleet *fleet = timer->data;
    struct freshness_check check = {.now = clock_monotonic(), .all_attempted = !fleet->ready};
    fleet->heartbeat = check.now;
    memory_budget_check(&fleet->memory);
    registry_each(&fleet->registry, check_cluster_freshness, &check);
    for (size_t i = 0; i < fleet->discovery_count; i++)
        check_freshness(&check, &fleet->discoveries[i].freshness);
    if (fleet->ready)
        return;
    if (!is_every_name_known(fleet, check.now))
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

void fleet_demand(struct fleet *fleet, struct cluster *cluster)
{
    if (cluster) {
        pthread_mutex_lock(&fleet->demand_lock);
        bool is_new = !cluster->in_demand;
        cluster->in_demand = true;
        if (is_new) {
            cluster_hold(cluster);
            LL_PREPEND2(fleet->new_demands, cluster, next_in_demand);
        }
        pthread_mutex_unlock(&fleet->demand_lock);
        if (!is_new)
            return;
    }
    (void)uv_async_send(&fleet->demand_signal);
}

static void take_new_demands(struct fleet *fleet)
{
    pthread_mutex_lock(&fleet->demand_lock);
    LL_CONCAT2(fleet->new_demands, fleet->demands, next_in_demand);
    fleet->demands = fleet->new_demands;
    fleet->new_demands = NULL;
    pthread_mutex_unlock(&fleet->demand_lock);
}

static void hurry_clusters(struct fleet *fleet)
{
    struct cluster **link = &fleet->demands;
    while (*link) {
        struct cluster *cluster = *link;
        /* Under the lock, so that a waiter that comes just now is either seen here or makes a new demand. */
        pthread_mutex_lock(&fleet->demand_lock);
        bool in_demand = freshness_has_waiters(&cluster->freshness);
        cluster->in_demand = in_demand;
        if (!in_demand)
            *link = cluster->next_in_demand;
        pthread_mutex_unlock(&fleet->demand_lock);
        if (!in_demand) {
            cluster_release(cluster);
            continue;
        }
        registry_hurry(&fleet->registry, cluster);
        link = &cluster->next_in_demand;
    }
}

static void fleet_on_demand_tick(uv_timer_t *timer)
{
    struct fleet *fleet = timer->data;
    take_new_demands(fleet);
    hurry_clusters(fleet);
    if (!freshness_has_waiters(&fleet->unknown_names)) {
        if (!fleet->demands)
            (void)uv_timer_stop(timer);
        return;
    }
    for (size_t i = 0; i < fleet->discovery_count; i++)
        fleet->discoveries[i].hurry(fleet->discoveries[i].context);
    /* Any page or event of any discovery may bring a name, so these waiters simply look again on each tick.
     */
    freshness_wake_waiters(&fleet->unknown_names);
}

static void fleet_on_demand_signal(uv_async_t *signal)
{
    struct fleet *fleet = signal->data;
    (void)uv_timer_start(&fleet->demand_timer, fleet_on_demand_tick, 0, DEMAND_TICK_MS);
}

bool fleet_start(struct fleet *fleet, uv_loop_t *loop, int64_t max_staleness, struct observer observer)
{
    *fleet = (struct fleet){.observer = observer,
                            .started = clock_monotonic(),
                            .heartbeat = clock_monotonic(),
                            .demand_lock = PTHREAD_MUTEX_INITIALIZER};
    freshness_init(&fleet->unknown_names, max_staleness, &fleet->observer, (struct event){0});
    registry_init(&fleet->registry, max_staleness, &fleet->observer);
    followers_start(&fleet->followers, loop, &fleet->observer);
    node_reads_start(&fleet->node_reads, loop, &fleet->registry, &fleet->transfers);
    rate_limiter_start(&fleet->rate_limiter, loop);
    (void)uv_timer_init(loop, &fleet->timer);
    fleet->timer.data = fleet;
    (void)uv_timer_start(&fleet->timer, fleet_on_tick, 0, STARTING_TICK_MS);
    (void)uv_timer_init(loop, &fleet->demand_timer);
    fleet->demand_timer.data = fleet;
    /* uv_loop_init has already made the descriptor that this needs, so it can't fail. */
    (void)uv_async_init(loop, &fleet->demand_signal, fleet_on_demand_signal);
    fleet->demand_signal.data = fleet;
    decode_queue_start(&fleet->decode_queue, loop, &fleet->memory);
    return transfers_start(&fleet->transfers, loop, &fleet->memory);
}

void fleet_set_limits(struct fleet *fleet, size_t max_memory, size_t most_connections)
{
    fleet->memory.limit = max_memory;
    fleet->transfers.most_connections = most_connections;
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
    uv_close((uv_handle_t *)&fleet->demand_timer, NULL);
    uv_close((uv_handle_t *)&fleet->demand_signal, NULL);
    /* No cluster has a waiter now, so this releases them all. */
    take_new_demands(fleet);
    hurry_clusters(fleet);
    node_reads_stop(&fleet->node_reads);
    followers_stop(&fleet->followers);
    rate_limiter_stop(&fleet->rate_limiter);
    decode_queue_stop(&fleet->decode_queue);
    transfers_stop(&fleet->transfers);
}

void fleet_destroy(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->discovery_count; i++)
        freshness_destroy(&fleet->discoveries[i].freshness);
    freshness_destroy(&fleet->unknown_names);
    registry_destroy(&fleet->registry);
}

struct freshness *fleet_add_discovery(struct fleet *fleet, const char *preset_name,
                                      void (*hurry)(void *context), void *context)
{
    struct fleet_discovery *discovery = &fleet->discoveries[fleet->discovery_count];
    *discovery = (struct fleet_discovery){.hurry = hurry, .context = context};
    fleet->discovery_count++;
    freshness_init(&discovery->freshness, fleet->registry.max_staleness, &fleet->observer,
                   (struct event){.type = EVENT_DISCOVERY_STATE, .source = preset_name});
    return &discovery->freshness;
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
        report = freshness_report(&fleet->discoveries[i].freshness, clock_monotonic());
    return report;
}
