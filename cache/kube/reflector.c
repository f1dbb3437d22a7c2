#include "cache/kube/reflector.h"

#include "cache/clock.h"
#include "cache/kube/list_request.h"
#include "cache/kube/resource_version.h"
#include "cache/kube/schedule.h"
#include "cache/kube/watcher.h"

#include <stdlib.h>

#define EVICTION_BACKOFF (10 * SECOND)
#define HURRY_INTERVAL (1 * SECOND)
/* The kernel repeats a lost SYN ever more slowly, so after this long a new attempt is quicker. */
#define STUCK_CONNECT_TIME (2 * SECOND)
/* A slow list is worth waiting for, but after this long in silence its server has more likely gone. */
#define STUCK_LIST_TIME (20 * SECOND)

#define STALLED_WARNING \
    "connect: waiting for its turn, since other clusters' handshakes with this API server take over 5 s"

struct reflector {
    struct reflector_options options;
    struct endpoint *endpoint;
    struct endpoint *next_endpoint; /* takes over at the next connection */
    struct rate_limiter_entry limiter_entry;
    struct memory_user memory_user;
    struct watcher *watcher;
    uv_timer_t timer; /* for a slow list while one is under way, and otherwise for the backoff */
    int64_t hurried_at;
    int64_t no_hurry_before;

    struct api_connection *list_connection; /* NULL unless a list is under way */
    struct list_request list;
    int64_t list_started;
    uint64_t changes_before_list;
    int64_t no_relist_before; /* as a Retry-After asked */
};

static void start_list(struct reflector *reflector, struct api_connection *connection);

static void set_reflector_timer(struct reflector *reflector, uv_timer_cb on_expiry, int64_t delay)
{
    (void)uv_timer_start(&reflector->timer, on_expiry, (uint64_t)(delay / MILLISECOND), 0);
}

/* Closing, and breaks */

static void close_list(struct reflector *reflector)
{
    api_connection_close(reflector->list_connection);
    reflector->list_connection = NULL;
    list_request_reset(&reflector->list);
    (void)uv_timer_stop(&reflector->timer);
}

static void queue_reconnect(struct reflector *reflector, bool is_retry)
{
    rate_limiter_add(reflector->options.rate_limiter, &reflector->limiter_entry,
                     &reflector_endpoint(reflector)->server_id, is_retry);
}

static void on_server_stalled(void *context)
{
    const struct reflector *reflector = context;
    freshness_warn(reflector->options.freshness, STALLED_WARNING, clock_monotonic());
}

static void on_backoff_over(uv_timer_t *timer)
{
    struct reflector *reflector = timer->data;
    queue_reconnect(reflector, reflector->watcher->failures > 1);
}

static void break_off(void *context, struct api_reply reply, const char *step, struct problem *fault)
{
    struct reflector *reflector = context;
    problem_locate(fault, step);
    freshness_broken(reflector->options.freshness, fault->text, clock_monotonic());
    if (api_status_is_lasting(reply.status))
        freshness_refused(reflector->options.freshness, reflector->list_started);
    api_connection_close(watcher_detach(reflector->watcher));
    close_list(reflector);
    watcher_forget_version(reflector->watcher);
    rate_limiter_finish(reflector->options.rate_limiter, &reflector->limiter_entry);
    set_reflector_timer(reflector, on_backoff_over,
                        schedule_backoff(reflector->watcher->failures, reply.retry_after));
    reflector->watcher->failures++;
}

static void on_watch_over(void *context, bool server_is_leaving)
{
    struct reflector *reflector = context;
    /* It may come back with an older state. */
    if (server_is_leaving) {
        watcher_close(reflector->watcher);
        close_list(reflector);
        watcher_forget_version(reflector->watcher);
        queue_reconnect(reflector, false);
        return;
    }
    int64_t now = clock_monotonic();
    bool may_list = !reflector->list_connection && now >= reflector->no_relist_before;
    if (may_list && watcher_needs_list(reflector->watcher, now))
        start_list(reflector, watcher_detach(reflector->watcher));
    else
        watcher_probe(reflector->watcher);
}

/* The list */

static struct api_connection *open_connection(const struct reflector *reflector)
{
    return api_connection_open(reflector->options.transfers, reflector->endpoint);
}

/* The watch must not stay closed for the whole of a slow list, so it goes on over a second connection. */
static void on_list_slow(uv_timer_t *timer)
{
    struct reflector *reflector = timer->data;
    if (!api_connection_can_be_spared(reflector->options.transfers))
        return;
    watcher_attach(reflector->watcher, open_connection(reflector));
    watcher_watch(reflector->watcher);
}

static void give_list_connection_to_watch(struct reflector *reflector)
{
    watcher_attach(reflector->watcher, reflector->list_connection);
    reflector->list_connection = NULL;
    close_list(reflector);
}

static void on_list_complete(struct reflector *reflector)
{
    struct freshness *freshness = reflector->options.freshness;
    watcher_set_version(reflector->watcher, &reflector->list.decoder.version, reflector->list_started);
    freshness_warn(freshness, NULL, clock_monotonic());
    freshness_listed(freshness, reflector->list_started);
    give_list_connection_to_watch(reflector);
    watcher_watch(reflector->watcher);
}

/* A list must not undo a change that the watch beside it has applied since the list began. */
static bool is_list_overtaken(const struct reflector *reflector)
{
    if (reflector->watcher->watch.changes == reflector->changes_before_list)
        return false;
    return !resource_version_is_older(&reflector->watcher->watch.version, &reflector->list.decoder.version);
}

static void on_list_overtaken(struct reflector *reflector)
{
    if (resource_version_has_reached(&reflector->watcher->watch.version, &reflector->list.decoder.version))
        freshness_listed(reflector->options.freshness, reflector->list_started);
    close_list(reflector);
}

static bool continue_list(struct reflector *reflector, struct problem *problem)
{
    if (clock_monotonic() - reflector->list_started >
        freshness_consistency_bound(reflector->options.freshness))
        return problem_set(problem, "it did not end within 5 minutes, or twice --max-staleness");
    if (is_list_overtaken(reflector)) {
        on_list_overtaken(reflector);
        return true;
    }
    if (!list_decoder_apply_page(&reflector->list.decoder, problem))
        return false;
    if (!list_decoder_is_complete(&reflector->list.decoder))
        return list_request_send(&reflector->list, reflector->list_connection, false, problem);
    on_list_complete(reflector);
    return true;
}

/* Where the watch can go on, a list that fails costs nothing yet. Another is tried when a watch ends. */
static void on_list_failed(struct reflector *reflector, enum api_progress progress, struct problem *fault)
{
    struct freshness *freshness = reflector->options.freshness;
    struct api_reply reply = api_connection_reply(reflector->list_connection);
    int64_t now = clock_monotonic();
    if (progress == API_THROTTLED && reflector->watcher->watch.version.size > 0) {
        freshness_warn(freshness, THROTTLED_WARNING, now);
        reflector->no_relist_before = now + reply.retry_after;
        if (reflector->watcher->phase != WATCH_OFF) {
            close_list(reflector);
            return;
        }
        give_list_connection_to_watch(reflector);
        watcher_probe(reflector->watcher);
        return;
    }
    if (reflector->watcher->phase != WATCH_OFF) {
        problem_locate(fault, "a list failed, and will be tried again");
        freshness_warn(freshness, fault->text, now);
        close_list(reflector);
        return;
    }
    break_off(reflector, reply, "list", fault);
}

static void on_list_pending(struct reflector *reflector)
{
    struct rate_limiter *limiter = reflector->options.rate_limiter;
    if (api_connection_reply(reflector->list_connection).connected)
        rate_limiter_connected(limiter, &reflector->limiter_entry);
    /* A huge page keeps no place, or a few tenants that send them would slow every new connection. */
    rate_limiter_set_decoding(limiter, &reflector->limiter_entry,
                              decode_job_is_ordinary(reflector->list.job));
}

static void on_list_progress(void *context)
{
    struct reflector *reflector = context;
    struct problem problem;
    enum api_progress progress = list_request_read(&reflector->list, reflector->list_connection, &problem);
    if (progress == API_PENDING) {
        on_list_pending(reflector);
        return;
    }
    rate_limiter_finish(reflector->options.rate_limiter, &reflector->limiter_entry);
    if (progress != API_DONE)
        on_list_failed(reflector, progress, &problem);
    else if (!continue_list(reflector, &problem))
        on_list_failed(reflector, API_FAILED, &problem);
}

/* Takes the connection, which is NULL if it could not be opened. */
static void start_list(struct reflector *reflector, struct api_connection *connection)
{
    struct problem problem;
    reflector->list_connection = connection;
    reflector->list_started = clock_monotonic();
    reflector->changes_before_list = reflector->watcher->watch.changes;
    api_connection_set_reader(connection, on_list_progress, reflector);
    if (reflector->watcher->phase == WATCH_OFF && reflector->watcher->watch.version.size > 0)
        set_reflector_timer(reflector, on_list_slow, USUAL_REPLY_TIME);
    bool same_connection = api_connection_reply(connection).connection_open;
    if (!list_request_send(&reflector->list, connection, same_connection, &problem))
        on_list_failed(reflector, API_FAILED, &problem);
}

static void reconnect_and_list(void *context)
{
    struct reflector *reflector = context;
    watcher_close(reflector->watcher);
    close_list(reflector);
    if (reflector->next_endpoint) {
        endpoint_free(reflector->endpoint);
        reflector->endpoint = reflector->next_endpoint;
        reflector->next_endpoint = NULL;
    }
    start_list(reflector, open_connection(reflector));
}

/* Hurrying for a held review */

static bool is_list_stuck(const struct reflector *reflector, int64_t now)
{
    /* One that a hurry began is left to run, or a slow name lookup would never be let finish. */
    if (reflector->list_started - reflector->hurried_at < HURRY_INTERVAL)
        return false;
    int64_t age = now - reflector->list_started;
    if (api_connection_is_connecting(reflector->list_connection))
        return age >= STUCK_CONNECT_TIME;
    bool has_a_page = reflector->list.decoder.version.size > 0;
    if (has_a_page || api_connection_reply(reflector->list_connection).status != 0)
        return false;
    return age >= STUCK_LIST_TIME;
}

static bool wants_reconnect(const struct reflector *reflector, int64_t now)
{
    if (reflector->next_endpoint)
        return true;
    if (reflector->watcher->phase != WATCH_OFF)
        return false;
    return !reflector->list_connection || is_list_stuck(reflector, now);
}

/* A list that begins after a review arrived can answer it, whatever has become of the watch. */
static bool wants_second_list(struct reflector *reflector, int64_t now)
{
    if (reflector->list_connection)
        return false;
    if (!api_connection_can_be_spared(reflector->options.transfers))
        return false;
    if (reflector->watcher->phase == WATCH_OPEN || reflector->watcher->phase == WATCH_BUSY)
        return freshness_state(reflector->options.freshness, now) == CACHE_STALE;
    return now - reflector->watcher->request_sent > USUAL_REPLY_TIME &&
           reflector->watcher->phase != WATCH_REPLAYING;
}

void reflector_hurry(struct reflector *reflector)
{
    int64_t now = clock_monotonic();
    if (!reflector_endpoint(reflector))
        return;
    decode_job_hurry(reflector->list.job);
    decode_job_hurry(reflector->watcher->watch.job);
    if (now < reflector->no_hurry_before)
        return;
    if (now - reflector->hurried_at < HURRY_INTERVAL)
        return;
    if (wants_reconnect(reflector, now)) {
        reflector->hurried_at = now;
        rate_limiter_remove(reflector->options.rate_limiter, &reflector->limiter_entry);
        reconnect_and_list(reflector);
    } else if (reflector->watcher->phase == WATCH_THROTTLED) {
        reflector->hurried_at = now;
        watcher_watch(reflector->watcher);
    } else if (wants_second_list(reflector, now)) {
        reflector->hurried_at = now;
        start_list(reflector, open_connection(reflector));
    }
}

/* --max-memory */

static size_t reflector_bytes_held(void *context)
{
    const struct reflector *reflector = context;
    return reflector->options.handler->stored_bytes(reflector->options.context) +
           list_request_bytes(&reflector->list) + watch_request_bytes(&reflector->watcher->watch);
}

/* The stored copy goes too. The next list then has that room, and may fit where a relist did not. */
static void reflector_evict(void *context)
{
    struct reflector *reflector = context;
    struct freshness *freshness = reflector->options.freshness;
    struct problem cause;
    problem_set(&cause, "bootgate reached its limit of %zu MiB, and this cluster held the most, %zu MiB",
                reflector->options.transfers->memory->limit / MIB, reflector_bytes_held(reflector) / MIB);
    rate_limiter_remove(reflector->options.rate_limiter, &reflector->limiter_entry);
    break_off(reflector, (struct api_reply){.retry_after = EVICTION_BACKOFF}, "--max-memory", &cause);
    reflector->no_hurry_before = clock_monotonic() + EVICTION_BACKOFF;
    freshness_forget(freshness, clock_monotonic());
    reflector->options.handler->drop_stored(reflector->options.context);
}

struct reflector *reflector_create(const struct reflector_options *options)
{
    struct reflector *reflector = malloc(sizeof *reflector);
    if (!reflector)
        return NULL;
    int64_t page_timeout = schedule_page_timeout(options->freshness);
    *reflector = (struct reflector){
        .options = *options,
        .limiter_entry = {.start = reconnect_and_list, .on_stalled = on_server_stalled, .context = reflector},
        .list = list_request_for(options->collection, page_timeout, options->decode_queue, options->handler,
                                 options->context),
    };
    uv_loop_t *loop = options->transfers->timer.loop;
    struct watch_request watch =
        watch_request_for(options->collection, options->decode_queue, options->handler, options->context);
    struct watcher_options watcher_options = {.probe = options->probe,
                                              .freshness = options->freshness,
                                              .on_ended = on_watch_over,
                                              .on_failed = break_off,
                                              .owner = reflector};
    reflector->watcher = watcher_create(loop, watch, &watcher_options);
    if (!reflector->watcher) {
        free(reflector);
        return NULL;
    }
    (void)uv_timer_init(loop, &reflector->timer);
    reflector->timer.data = reflector;
    if (options->handler->drop_stored) {
        reflector->memory_user = (struct memory_user){
            .bytes_held = reflector_bytes_held, .evict = reflector_evict, .context = reflector};
        memory_budget_add_user(options->transfers->memory, &reflector->memory_user);
    }
    return reflector;
}

struct endpoint *reflector_endpoint(const struct reflector *reflector)
{
    if (reflector->next_endpoint)
        return reflector->next_endpoint;
    return reflector->endpoint;
}

void reflector_use(struct reflector *reflector, struct endpoint *endpoint)
{
    const struct endpoint *current = reflector_endpoint(reflector);
    if (current && endpoint_equal(current, endpoint)) {
        endpoint_free(endpoint);
        return;
    }
    /* A version means nothing to another server. */
    if (current && !endpoint_same_server(current, endpoint)) {
        watcher_close(reflector->watcher);
        close_list(reflector);
        watcher_forget_version(reflector->watcher);
    }
    endpoint_free(reflector->next_endpoint);
    reflector->next_endpoint = endpoint;
    reflector->watcher->failures = 0;
    queue_reconnect(reflector, false);
}

static void reflector_free(uv_handle_t *timer)
{
    free(timer->data);
}

void reflector_stop(struct reflector *reflector)
{
    if (!reflector)
        return;
    rate_limiter_remove(reflector->options.rate_limiter, &reflector->limiter_entry);
    if (reflector->memory_user.evict)
        memory_budget_remove_user(reflector->options.transfers->memory, &reflector->memory_user);
    watcher_stop(reflector->watcher);
    close_list(reflector);
    endpoint_free(reflector->endpoint);
    endpoint_free(reflector->next_endpoint);
    uv_close((uv_handle_t *)&reflector->timer, reflector_free);
}
