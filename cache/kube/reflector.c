#include "cache/kube/reflector.h"

#include "cache/clock.h"
#include "cache/kube/list_request.h"
#include "cache/kube/resource_version.h"
#include "cache/kube/schedule.h"
#include "cache/kube/watch_request.h"

#include <stdlib.h>

/* A healthy API server answers well within this. */
#define USUAL_REPLY_TIME (250 * MILLISECOND)
/* A new watch first sends the events that were missed. After a long gap, they get this long to come. */
#define REPLAY_TIME (50 * MILLISECOND)
#define SHORTEST_HEALTHY_WATCH (900 * MILLISECOND)
#define HURRY_INTERVAL (1 * SECOND)
/* The kernel repeats a lost SYN ever more slowly, so after this long a new attempt is quicker. */
#define STUCK_CONNECT_TIME (2 * SECOND)

#define THROTTLED_WARNING \
    "the API server throttles bootgate's lists (429); give bootgate's user a FlowSchema with room to spare"
#define OVERDUE_PROBE_CAUSE \
    "probe: no answer within a second; the API server is overloaded, or cut off from etcd"
#define OVERDUE_WATCH_CAUSE \
    "watch: no answer within a second; a proxy may be buffering it (for nginx, set proxy_buffering off)"

enum watch_phase {
    WATCH_OFF, /* there is no watch connection */
    WATCH_PROBING,
    WATCH_REQUESTED,
    WATCH_REPLAYING,
    WATCH_OPEN,
    WATCH_THROTTLED,
};

struct reflector {
    struct reflector_options options;
    struct endpoint *endpoint;
    struct endpoint *next_endpoint; /* takes over at the next connection */
    struct rate_limiter_entry limiter_entry;
    uv_timer_t timer;  /* for whichever one thing is awaited; see each call of set_timer */
    unsigned failures; /* since the last healthy watch */
    int64_t hurried_at;

    struct api_connection *list_connection; /* NULL unless a list is under way */
    struct list_request list;
    int64_t list_started;
    uint64_t changes_before_list;
    int64_t relist_age;
    int64_t no_relist_before; /* as a Retry-After asked */

    struct api_connection *watch_connection;
    struct watch_request watch;
    enum watch_phase phase;
    int64_t request_sent; /* of the watch or probe */
    int64_t watch_duration;
    bool watch_ran_full_time;
    int64_t unwatched_since;

    /* The oldest probe that the watch has yet to catch up with. The version is empty where there is none. */
    struct buffer probed_version;
    int64_t probed_at;
};

static void start_watch(struct reflector *reflector);
static void start_list(struct reflector *reflector, struct api_connection *connection);

static void set_timer(struct reflector *reflector, uv_timer_cb on_expiry, int64_t delay)
{
    (void)uv_timer_start(&reflector->timer, on_expiry, (uint64_t)(delay / MILLISECOND), 0);
}

/* Closing, and breaks */

static void close_list(struct reflector *reflector)
{
    api_connection_close(reflector->list_connection);
    reflector->list_connection = NULL;
    list_request_reset(&reflector->list);
}

static void note_watch_over(struct reflector *reflector, int64_t now)
{
    reflector->unwatched_since = now;
    freshness_not_watching(reflector->options.freshness, now);
}

/* The caller takes over the connection. */
static struct api_connection *detach_watch_connection(struct reflector *reflector)
{
    struct api_connection *connection = reflector->watch_connection;
    reflector->watch_connection = NULL;
    reflector->phase = WATCH_OFF;
    watch_request_reset(&reflector->watch);
    (void)uv_timer_stop(&reflector->timer);
    return connection;
}

static void close_watch(struct reflector *reflector)
{
    if (reflector->phase == WATCH_OPEN)
        note_watch_over(reflector, clock_monotonic());
    api_connection_close(detach_watch_connection(reflector));
}

/* Only a list can follow, since the server may have been restored to an older state. */
static void forget_versions(struct reflector *reflector)
{
    buffer_free(&reflector->watch.version);
    buffer_free(&reflector->probed_version);
}

static void on_backoff_over(uv_timer_t *timer)
{
    struct reflector *reflector = timer->data;
    rate_limiter_add(reflector->options.rate_limiter, &reflector->limiter_entry, reflector->failures > 1);
}

static void report_broken(struct reflector *reflector, const char *step, struct problem *fault)
{
    problem_locate(fault, step);
    freshness_broken(reflector->options.freshness, fault->text, clock_monotonic());
}

/* connection is the one that failed, or NULL. */
static void break_off(struct reflector *reflector, const struct api_connection *connection, const char *step,
                      struct problem *fault)
{
    struct api_reply reply = api_connection_reply(connection);
    report_broken(reflector, step, fault);
    if (api_status_is_lasting(reply.status))
        freshness_refused(reflector->options.freshness, reflector->list_started);
    api_connection_close(detach_watch_connection(reflector));
    close_list(reflector);
    forget_versions(reflector);
    rate_limiter_finish(reflector->options.rate_limiter, &reflector->limiter_entry);
    set_timer(reflector, on_backoff_over, schedule_backoff(reflector->failures, reply.retry_after));
    reflector->failures++;
}

/* The probe */

static void on_request_overdue(uv_timer_t *timer)
{
    struct reflector *reflector = timer->data;
    const char *cause = OVERDUE_WATCH_CAUSE;
    if (reflector->phase == WATCH_PROBING)
        cause = OVERDUE_PROBE_CAUSE;
    freshness_broken(reflector->options.freshness, cause, clock_monotonic());
}

static void start_probe(struct reflector *reflector)
{
    struct problem problem;
    reflector->phase = WATCH_PROBING;
    reflector->request_sent = clock_monotonic();
    set_timer(reflector, on_request_overdue, SECOND);
    if (!probe_request_send(&reflector->watch, reflector->watch_connection, reflector->options.probe,
                            schedule_probe_timeout(reflector->options.freshness), &problem))
        break_off(reflector, NULL, "probe", &problem);
}

/* A watch that has reached a probe's version has missed nothing, which is all that a list would show. */
static void note_if_caught_up(struct reflector *reflector)
{
    if (!resource_version_has_reached(&reflector->watch.version, &reflector->probed_version))
        return;
    freshness_consistent(reflector->options.freshness, reflector->probed_at);
    buffer_free(&reflector->probed_version);
}

static bool accept_probe(struct reflector *reflector, struct buffer *version, struct problem *problem)
{
    if (resource_version_is_older(version, &reflector->watch.version))
        return problem_set(problem,
                           "the cluster has gone back to an older version, as after a restore of etcd");
    if (reflector->probed_version.size == 0) {
        resource_version_move(&reflector->probed_version, version);
        reflector->probed_at = reflector->request_sent;
    }
    note_if_caught_up(reflector);
    freshness_contact(reflector->options.freshness, reflector->request_sent);
    return true;
}

/* Throttling proves nothing about etcd either way. So the watch's clean end has to do for contact, and the
 * consistency bound covers the rest. */
static void accept_throttled_probe(struct reflector *reflector)
{
    freshness_warn(reflector->options.freshness, THROTTLED_WARNING, clock_monotonic());
    if (reflector->watch_ran_full_time)
        freshness_contact(reflector->options.freshness, reflector->request_sent);
}

static bool is_relist_due(struct reflector *reflector, int64_t now)
{
    return freshness_report(reflector->options.freshness, now).consistent_age >= reflector->relist_age;
}

static void on_probe_progress(struct reflector *reflector)
{
    struct problem problem;
    struct buffer version = resource_version_empty();
    enum api_progress progress =
        probe_request_read(&reflector->watch, reflector->watch_connection, &version, &problem);
    if (progress == API_DONE) {
        if (!accept_probe(reflector, &version, &problem))
            progress = API_FAILED;
    }
    buffer_free(&version);
    switch (progress) {
    case API_PENDING:
        return;
    case API_FAILED:
        break_off(reflector, reflector->watch_connection, "probe", &problem);
        return;
    case API_THROTTLED:
        accept_throttled_probe(reflector);
        break;
    case API_DONE:
        /* While a list is due, any warning is about that list, and only its success ends the warning. */
        if (!is_relist_due(reflector, clock_monotonic()))
            freshness_warn(reflector->options.freshness, NULL, clock_monotonic());
        break;
    }
    start_watch(reflector);
}

/* The watch */

static void on_replay_over(uv_timer_t *timer)
{
    struct reflector *reflector = timer->data;
    (void)uv_timer_stop(timer);
    reflector->phase = WATCH_OPEN;
    freshness_watching(reflector->options.freshness, clock_monotonic());
}

static void on_watch_accepted(struct reflector *reflector)
{
    if (clock_monotonic() - reflector->unwatched_since <= USUAL_REPLY_TIME) {
        on_replay_over(&reflector->timer);
        return;
    }
    reflector->phase = WATCH_REPLAYING;
    set_timer(reflector, on_replay_over, REPLAY_TIME);
}

static void on_throttle_over(uv_timer_t *timer)
{
    start_watch(timer->data);
}

/* As in client-go, the watch resumes from its last version. A list would only be throttled too. */
static void on_watch_throttled(struct reflector *reflector, struct problem *fault)
{
    int64_t retry_after = api_connection_reply(reflector->watch_connection).retry_after;
    report_broken(reflector, "watch", fault);
    reflector->phase = WATCH_THROTTLED;
    set_timer(reflector, on_throttle_over, schedule_backoff(reflector->failures, retry_after));
    reflector->failures++;
}

/* No event after a 429 is applied, so the watch is over even if the server is slow to end it. */
static void on_watch_throttling(struct reflector *reflector)
{
    struct problem problem;
    api_status_problem(HTTP_TOO_MANY_REQUESTS, &problem);
    report_broken(reflector, "watch", &problem);
    reflector->phase = WATCH_REQUESTED;
    (void)uv_timer_stop(&reflector->timer);
}

static void on_watch_ended(struct reflector *reflector)
{
    int64_t now = clock_monotonic();
    int64_t lasted = now - reflector->request_sent;
    bool connection_open = api_connection_reply(reflector->watch_connection).connection_open;
    reflector->watch_ran_full_time = lasted >= reflector->watch_duration - 100 * MILLISECOND;

    /* A server may well end one watch early. If it keeps doing so, renewing would be a hot loop. */
    if (lasted >= SHORTEST_HEALTHY_WATCH) {
        reflector->failures = 0;
    } else if (reflector->failures == 0) {
        reflector->failures++;
    } else {
        struct problem problem;
        problem_set(&problem, "the server keeps ending it at once");
        break_off(reflector, NULL, "watch", &problem);
        return;
    }
    note_watch_over(reflector, now);

    /* A server that ends a watch early and hangs up is going away, and may come back with an older state. */
    if (!reflector->watch_ran_full_time && !connection_open) {
        close_watch(reflector);
        close_list(reflector);
        forget_versions(reflector);
        rate_limiter_add(reflector->options.rate_limiter, &reflector->limiter_entry, false);
        return;
    }
    bool may_list = !reflector->list_connection && now >= reflector->no_relist_before;
    if (may_list && is_relist_due(reflector, now))
        start_list(reflector, detach_watch_connection(reflector));
    else
        start_probe(reflector);
}

static void on_watch_progress(void *context)
{
    struct reflector *reflector = context;
    if (reflector->phase == WATCH_PROBING) {
        on_probe_progress(reflector);
        return;
    }
    struct problem problem;
    uint64_t changes_before = reflector->watch.changes;
    enum api_progress progress = watch_request_read(&reflector->watch, reflector->watch_connection, &problem);
    /* A change has just come through etcd. A bookmark need not have, and a change that was replayed, or
     * that a proxy held back, may be old. */
    if (reflector->phase == WATCH_OPEN && reflector->watch.changes > changes_before)
        freshness_contact(reflector->options.freshness, clock_monotonic());
    note_if_caught_up(reflector);

    switch (progress) {
    case API_PENDING:
        if (reflector->watch.throttled)
            on_watch_throttling(reflector);
        else if (reflector->phase == WATCH_REQUESTED &&
                 api_connection_reply(reflector->watch_connection).status == 200)
            on_watch_accepted(reflector);
        break;
    case API_DONE:
        on_watch_ended(reflector);
        break;
    case API_THROTTLED:
        on_watch_throttled(reflector, &problem);
        break;
    case API_FAILED:
        break_off(reflector, reflector->watch_connection, "watch", &problem);
        break;
    }
}

static void start_watch(struct reflector *reflector)
{
    struct freshness *freshness = reflector->options.freshness;
    struct problem problem;
    reflector->phase = WATCH_REQUESTED;
    reflector->watch_ran_full_time = false;
    reflector->request_sent = clock_monotonic();
    reflector->watch_duration = schedule_watch_duration(freshness, reflector->request_sent);
    /* Just under a second, or a buffered watch of one second would end first, and never be named. */
    set_timer(reflector, on_request_overdue, SHORTEST_HEALTHY_WATCH);
    if (!watch_request_send(&reflector->watch, reflector->watch_connection, reflector->watch_duration,
                            schedule_watch_margin(freshness), &problem))
        break_off(reflector, NULL, "watch", &problem);
}

static void attach_watch_connection(struct reflector *reflector, struct api_connection *connection)
{
    reflector->watch_connection = connection;
    api_connection_set_reader(connection, on_watch_progress, reflector);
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
    attach_watch_connection(reflector, open_connection(reflector));
    start_watch(reflector);
}

static void give_list_connection_to_watch(struct reflector *reflector)
{
    close_watch(reflector);
    attach_watch_connection(reflector, reflector->list_connection);
    reflector->list_connection = NULL;
    list_request_reset(&reflector->list);
}

static void on_list_complete(struct reflector *reflector)
{
    struct freshness *freshness = reflector->options.freshness;
    forget_versions(reflector);
    resource_version_move(&reflector->watch.version, &reflector->list.decoder.version);
    reflector->relist_age = schedule_relist_age(freshness);
    if (reflector->unwatched_since < reflector->list_started)
        reflector->unwatched_since = reflector->list_started;
    freshness_warn(freshness, NULL, clock_monotonic());
    freshness_listed(freshness, reflector->list_started);
    give_list_connection_to_watch(reflector);
    start_watch(reflector);
}

/* A list must not undo a change that the watch beside it has applied since the list began. */
static bool is_list_overtaken(const struct reflector *reflector)
{
    if (reflector->watch.changes == reflector->changes_before_list)
        return false;
    return !resource_version_is_older(&reflector->watch.version, &reflector->list.decoder.version);
}

static void on_list_overtaken(struct reflector *reflector)
{
    if (resource_version_has_reached(&reflector->watch.version, &reflector->list.decoder.version))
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
    if (progress == API_THROTTLED && reflector->watch.version.size > 0) {
        freshness_warn(freshness, THROTTLED_WARNING, now);
        reflector->no_relist_before = now + reply.retry_after;
        if (reflector->phase != WATCH_OFF) {
            close_list(reflector);
            return;
        }
        give_list_connection_to_watch(reflector);
        start_probe(reflector);
        return;
    }
    if (reflector->phase != WATCH_OFF) {
        problem_locate(fault, "a list failed, and will be tried again");
        freshness_warn(freshness, fault->text, now);
        close_list(reflector);
        return;
    }
    break_off(reflector, reflector->list_connection, "list", fault);
}

static void on_list_progress(void *context)
{
    struct reflector *reflector = context;
    struct problem problem;
    enum api_progress progress = list_request_read(&reflector->list, reflector->list_connection, &problem);
    if (progress == API_PENDING)
        return;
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
    reflector->changes_before_list = reflector->watch.changes;
    api_connection_set_reader(connection, on_list_progress, reflector);
    if (reflector->phase == WATCH_OFF && reflector->watch.version.size > 0)
        set_timer(reflector, on_list_slow, USUAL_REPLY_TIME);
    bool same_connection = api_connection_reply(connection).connection_open;
    if (!list_request_send(&reflector->list, connection, same_connection, &problem))
        on_list_failed(reflector, API_FAILED, &problem);
}

static void reconnect_and_list(void *context)
{
    struct reflector *reflector = context;
    close_watch(reflector);
    close_list(reflector);
    if (reflector->next_endpoint) {
        endpoint_free(reflector->endpoint);
        reflector->endpoint = reflector->next_endpoint;
        reflector->next_endpoint = NULL;
    }
    start_list(reflector, open_connection(reflector));
}

/* Hurrying for a held review */

static bool is_list_stuck_connecting(const struct reflector *reflector, int64_t now)
{
    /* One that a hurry began is left to run, or a slow name lookup would never be let finish. */
    if (reflector->list_started - reflector->hurried_at < HURRY_INTERVAL)
        return false;
    if (now - reflector->list_started < STUCK_CONNECT_TIME)
        return false;
    return api_connection_is_connecting(reflector->list_connection);
}

static bool wants_reconnect(const struct reflector *reflector, int64_t now)
{
    if (reflector->next_endpoint)
        return true;
    if (reflector->phase != WATCH_OFF)
        return false;
    return !reflector->list_connection || is_list_stuck_connecting(reflector, now);
}

/* A list that begins after a review arrived can answer it, whatever has become of the watch. */
static bool wants_second_list(struct reflector *reflector, int64_t now)
{
    if (reflector->list_connection)
        return false;
    if (reflector->phase == WATCH_OPEN)
        return freshness_state(reflector->options.freshness, now) == CACHE_STALE;
    return now - reflector->request_sent > USUAL_REPLY_TIME && reflector->phase != WATCH_REPLAYING;
}

void reflector_hurry(struct reflector *reflector)
{
    int64_t now = clock_monotonic();
    if (!reflector_endpoint(reflector))
        return;
    if (now - reflector->hurried_at < HURRY_INTERVAL)
        return;
    if (wants_reconnect(reflector, now)) {
        reflector->hurried_at = now;
        rate_limiter_remove(&reflector->limiter_entry);
        reconnect_and_list(reflector);
    } else if (reflector->phase == WATCH_THROTTLED) {
        reflector->hurried_at = now;
        start_watch(reflector);
    } else if (wants_second_list(reflector, now)) {
        reflector->hurried_at = now;
        start_list(reflector, open_connection(reflector));
    }
}

struct reflector *reflector_create(const struct reflector_options *options)
{
    struct reflector *reflector = malloc(sizeof *reflector);
    if (!reflector)
        return NULL;
    int64_t page_timeout = schedule_page_timeout(options->freshness);
    *reflector = (struct reflector){
        .options = *options,
        .limiter_entry = {.start = reconnect_and_list, .context = reflector},
        .list = list_request_for(options->collection, page_timeout, options->handler, options->context),
        .watch = watch_request_for(options->collection, options->handler, options->context),
        .probed_version = resource_version_empty(),
    };
    (void)uv_timer_init(options->transfers->timer.loop, &reflector->timer);
    reflector->timer.data = reflector;
    return reflector;
}

const struct endpoint *reflector_endpoint(const struct reflector *reflector)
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
        close_watch(reflector);
        close_list(reflector);
        forget_versions(reflector);
    }
    endpoint_free(reflector->next_endpoint);
    reflector->next_endpoint = endpoint;
    reflector->failures = 0;
    rate_limiter_add(reflector->options.rate_limiter, &reflector->limiter_entry, false);
}

static void reflector_free(uv_handle_t *timer)
{
    free(timer->data);
}

void reflector_stop(struct reflector *reflector)
{
    if (!reflector)
        return;
    rate_limiter_remove(&reflector->limiter_entry);
    close_watch(reflector);
    close_list(reflector);
    forget_versions(reflector);
    endpoint_free(reflector->endpoint);
    endpoint_free(reflector->next_endpoint);
    uv_close((uv_handle_t *)&reflector->timer, reflector_free);
}
