#include "cache/kube/watcher.h"

#include "cache/clock.h"
#include "cache/kube/resource_version.h"
#include "cache/kube/schedule.h"

#include <stdlib.h>

/* A new watch first sends the events that were missed. After a long gap, they get this long to come. */
#define REPLAY_TIME (50 * MILLISECOND)
#define LONGEST_BACKLOG (500 * MILLISECOND)
#define SHORTEST_HEALTHY_WATCH (900 * MILLISECOND)

#define OVERDUE_PROBE_CAUSE \
    "probe: no answer within a second; the API server is overloaded, or cut off from etcd"
#define OVERDUE_WATCH_CAUSE \
    "watch: no answer within a second; a proxy may be buffering it (for nginx, set proxy_buffering off)"

#define BEHIND_CAUSE "watch: the cluster sends more events than its share of bootgate's time can apply"

static void set_watcher_timer(struct watcher *watcher, uv_timer_cb on_expiry, int64_t delay)
{
    (void)uv_timer_start(&watcher->timer, on_expiry, (uint64_t)(delay / MILLISECOND), 0);
}

/* connection is the one that failed, or NULL. */
static void report_failure(struct watcher *watcher, const struct api_connection *connection, const char *step,
                           struct problem *fault)
{
    watcher->options.on_failed(watcher->options.owner, api_connection_reply(connection), step, fault);
}

static void report_throttled_watch(struct watcher *watcher)
{
    struct problem problem;
    api_status_problem(HTTP_TOO_MANY_REQUESTS, &problem);
    problem_locate(&problem, "watch");
    freshness_broken(watcher->options.freshness, problem.text, clock_monotonic());
}

static void note_watch_over(struct watcher *watcher, int64_t now)
{
    watcher->unwatched_since = now;
    freshness_not_watching(watcher->options.freshness, now);
}

/* The probe */

static void on_request_overdue(uv_timer_t *timer)
{
    struct watcher *watcher = timer->data;
    const char *cause = OVERDUE_WATCH_CAUSE;
    if (watcher->phase == WATCH_PROBING)
        cause = OVERDUE_PROBE_CAUSE;
    freshness_broken(watcher->options.freshness, cause, clock_monotonic());
}

void watcher_probe(struct watcher *watcher)
{
    struct problem problem;
    watcher->phase = WATCH_PROBING;
    watcher->request_sent = clock_monotonic();
    set_watcher_timer(watcher, on_request_overdue, SECOND);
    if (!probe_request_send(&watcher->watch, watcher->connection, watcher->options.probe,
                            schedule_probe_timeout(watcher->options.freshness), &problem))
        report_failure(watcher, NULL, "probe", &problem);
}

/* A watch that has reached a probe's version has missed nothing, which is all that a list would show. */
static void note_if_caught_up(struct watcher *watcher)
{
    if (!resource_version_has_reached(&watcher->watch.version, &watcher->probed_version))
        return;
    freshness_consistent(watcher->options.freshness, watcher->probed_at);
    buffer_free(&watcher->probed_version);
}

static bool accept_probe(struct watcher *watcher, struct buffer *version, struct problem *problem)
{
    if (resource_version_is_older(version, &watcher->watch.version))
        return problem_set(problem,
                           "the cluster has gone back to an older version, as after a restore of etcd");
    if (watcher->probed_version.size == 0) {
        resource_version_move(&watcher->probed_version, version);
        watcher->probed_at = watcher->request_sent;
    }
    note_if_caught_up(watcher);
    freshness_contact(watcher->options.freshness, watcher->request_sent);
    return true;
}

/* Throttling proves nothing about etcd either way. So the watch's clean end has to do for contact, and the
 * consistency bound covers the rest. */
static void accept_throttled_probe(struct watcher *watcher)
{
    freshness_warn(watcher->options.freshness, THROTTLED_WARNING, clock_monotonic());
    if (watcher->watch_ran_full_time)
        freshness_contact(watcher->options.freshness, watcher->request_sent);
}

bool watcher_needs_list(const struct watcher *watcher, int64_t now)
{
    return freshness_report(watcher->options.freshness, now).consistent_age >= watcher->relist_age;
}

static void on_probe_progress(struct watcher *watcher)
{
    struct problem problem;
    struct buffer version = resource_version_empty();
    enum api_progress progress = probe_request_read(&watcher->watch, watcher->connection, &version, &problem);
    if (progress == API_DONE) {
        if (!accept_probe(watcher, &version, &problem))
            progress = API_FAILED;
    }
    buffer_free(&version);
    switch (progress) {
    case API_PENDING:
        return;
    case API_FAILED:
        report_failure(watcher, watcher->connection, "probe", &problem);
        return;
    case API_THROTTLED:
        accept_throttled_probe(watcher);
        break;
    case API_DONE:
        /* While a list is due, any warning is about that list, and only its success ends the warning. */
        if (!watcher_needs_list(watcher, clock_monotonic()))
            freshness_warn(watcher->options.freshness, NULL, clock_monotonic());
        break;
    }
    watcher_watch(watcher);
}

/* The watch */

static void on_watch_behind(uv_timer_t *timer)
{
    struct watcher *watcher = timer->data;
    watcher->phase = WATCH_BEHIND;
    freshness_broken(watcher->options.freshness, BEHIND_CAUSE, clock_monotonic());
}

static void on_watch_busy(struct watcher *watcher)
{
    watcher->phase = WATCH_BUSY;
    set_watcher_timer(watcher, on_watch_behind, LONGEST_BACKLOG);
}

static void on_watch_current(uv_timer_t *timer)
{
    struct watcher *watcher = timer->data;
    if (watcher->watch.behind) {
        on_watch_busy(watcher);
        return;
    }
    (void)uv_timer_stop(timer);
    watcher->phase = WATCH_OPEN;
    freshness_watching(watcher->options.freshness, clock_monotonic());
}

static void on_watch_accepted(struct watcher *watcher)
{
    /* A held review may be waiting for the very event that is about to be replayed. */
    bool was_short_gap = clock_monotonic() - watcher->unwatched_since <= USUAL_REPLY_TIME;
    if (was_short_gap && !freshness_has_waiters(watcher->options.freshness)) {
        on_watch_current(&watcher->timer);
        return;
    }
    watcher->phase = WATCH_REPLAYING;
    set_watcher_timer(watcher, on_watch_current, REPLAY_TIME);
}

static void on_throttle_over(uv_timer_t *timer)
{
    watcher_watch(timer->data);
}

/* As in client-go, the watch resumes from its last version. A list would only be throttled too. */
static void on_watch_throttled(struct watcher *watcher)
{
    int64_t retry_after = api_connection_reply(watcher->connection).retry_after;
    report_throttled_watch(watcher);
    watcher->phase = WATCH_THROTTLED;
    set_watcher_timer(watcher, on_throttle_over, schedule_backoff(watcher->failures, retry_after));
    watcher->failures++;
}

/* No event after a 429 is applied, so the watch is over even if the server is slow to end it. */
static void on_watch_throttling(struct watcher *watcher)
{
    report_throttled_watch(watcher);
    watcher->phase = WATCH_REQUESTED;
    (void)uv_timer_stop(&watcher->timer);
}

static void on_watch_ended(struct watcher *watcher)
{
    int64_t now = clock_monotonic();
    int64_t lasted = now - watcher->request_sent;
    bool connection_open = api_connection_reply(watcher->connection).connection_open;
    watcher->watch_ran_full_time = lasted >= watcher->watch_duration - 100 * MILLISECOND;

    /* A server may well end one watch early. If it keeps doing so, renewing would be a hot loop. */
    if (lasted >= SHORTEST_HEALTHY_WATCH) {
        watcher->failures = 0;
    } else if (watcher->failures == 0) {
        watcher->failures++;
    } else {
        struct problem problem;
        problem_set(&problem, "the server keeps ending it at once");
        report_failure(watcher, NULL, "watch", &problem);
        return;
    }
    note_watch_over(watcher, now);

    /* A server that ends a watch early and hangs up is going away. */
    watcher->options.on_ended(watcher->options.owner, !watcher->watch_ran_full_time && !connection_open);
}

static void on_watch_pending(struct watcher *watcher)
{
    if (watcher->watch.throttled) {
        on_watch_throttling(watcher);
        return;
    }
    switch (watcher->phase) {
    case WATCH_REQUESTED:
        if (api_connection_reply(watcher->connection).status == 200)
            on_watch_accepted(watcher);
        break;
    case WATCH_OPEN:
        if (watcher->watch.behind)
            on_watch_busy(watcher);
        break;
    case WATCH_BUSY:
    case WATCH_BEHIND:
        if (!watcher->watch.behind)
            on_watch_current(&watcher->timer);
        break;
    case WATCH_OFF:
    case WATCH_PROBING:
    case WATCH_REPLAYING:
    case WATCH_THROTTLED:
        break;
    }
}

static void on_watch_progress(void *context)
{
    struct watcher *watcher = context;
    if (watcher->phase == WATCH_PROBING) {
        on_probe_progress(watcher);
        return;
    }
    struct problem problem;
    uint64_t changes_before = watcher->watch.changes;
    enum api_progress progress = watch_request_read(&watcher->watch, watcher->connection, &problem);
    /* A change has just come through etcd. A bookmark need not have, and a change that was replayed, or
     * that a proxy held back, may be old. */
    if (watcher->phase == WATCH_OPEN && watcher->watch.changes > changes_before)
        freshness_contact(watcher->options.freshness, clock_monotonic());
    note_if_caught_up(watcher);

    switch (progress) {
    case API_PENDING:
        on_watch_pending(watcher);
        break;
    case API_DONE:
        on_watch_ended(watcher);
        break;
    case API_THROTTLED:
        on_watch_throttled(watcher);
        break;
    case API_FAILED:
        report_failure(watcher, watcher->connection, "watch", &problem);
        break;
    }
}

void watcher_watch(struct watcher *watcher)
{
    struct freshness *freshness = watcher->options.freshness;
    struct problem problem;
    watcher->phase = WATCH_REQUESTED;
    watcher->watch_ran_full_time = false;
    watcher->request_sent = clock_monotonic();
    watcher->watch_duration = schedule_watch_duration(freshness, watcher->request_sent);
    /* Just under a second, or a buffered watch of one second would end first, and never be named. */
    set_watcher_timer(watcher, on_request_overdue, SHORTEST_HEALTHY_WATCH);
    if (!watch_request_send(&watcher->watch, watcher->connection, watcher->watch_duration,
                            schedule_watch_margin(freshness), &problem))
        report_failure(watcher, NULL, "watch", &problem);
}

/* The connection and the version */

struct api_connection *watcher_detach(struct watcher *watcher)
{
    struct api_connection *connection = watcher->connection;
    watcher->connection = NULL;
    watcher->phase = WATCH_OFF;
    watch_request_reset(&watcher->watch);
    (void)uv_timer_stop(&watcher->timer);
    return connection;
}

void watcher_close(struct watcher *watcher)
{
    if (watcher->phase == WATCH_OPEN)
        note_watch_over(watcher, clock_monotonic());
    else if (watcher->phase == WATCH_BUSY)
        freshness_not_watching(watcher->options.freshness, 0);
    api_connection_close(watcher_detach(watcher));
}

void watcher_attach(struct watcher *watcher, struct api_connection *connection)
{
    watcher_close(watcher);
    watcher->connection = connection;
    api_connection_set_reader(connection, on_watch_progress, watcher);
}

void watcher_forget_version(struct watcher *watcher)
{
    buffer_free(&watcher->watch.version);
    buffer_free(&watcher->probed_version);
}

void watcher_set_version(struct watcher *watcher, struct buffer *version, int64_t list_started)
{
    watcher_forget_version(watcher);
    resource_version_move(&watcher->watch.version, version);
    watcher->relist_age = schedule_relist_age(watcher->options.freshness);
    if (watcher->unwatched_since < list_started)
        watcher->unwatched_since = list_started;
}

struct watcher *watcher_create(uv_loop_t *loop, struct watch_request watch,
                               const struct watcher_options *options)
{
    struct watcher *watcher = malloc(sizeof *watcher);
    if (!watcher)
        return NULL;
    *watcher =
        (struct watcher){.watch = watch, .options = *options, .probed_version = resource_version_empty()};
    (void)uv_timer_init(loop, &watcher->timer);
    watcher->timer.data = watcher;
    return watcher;
}

static void watcher_free(uv_handle_t *timer)
{
    free(timer->data);
}

void watcher_stop(struct watcher *watcher)
{
    watcher_close(watcher);
    watcher_forget_version(watcher);
    uv_close((uv_handle_t *)&watcher->timer, watcher_free);
}
