#include "cache/kube/reflector.h"

#include "cache/clock.h"
#include "cache/kube/channel.h"
#include "cache/kube/url.h"

#include <inttypes.h>
#include <stdlib.h>

#define URL_LIMIT (128 * KIB)
#define FIRST_BACKOFF (500 * MILLISECOND)
#define LONGEST_BACKOFF (10 * SECOND)
#define SHORTEST_HEALTHY_WATCH (900 * MILLISECOND)
enum {
    FULL_PAGE = 500,
    PAGE_SHRINK = 8,
};

struct reflector {
    struct reflector_options options;
    struct endpoint *endpoint;
    struct endpoint *next_endpoint; /* takes over at our turn */
    struct channel *channel;        /* NULL between a break and the next list */
    struct feed feed;
    uv_timer_t backoff;
    struct rate_limiter_entry turn;
    unsigned failures; /* since the last healthy watch */
    unsigned page_size;
    bool watching;
    int64_t started;    /* this watch, or this list's first request */
    int64_t watch_time; /* that the server was asked for */
    int64_t relist_at;
};

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Every interval follows from the staleness bound, up to the default's. */
static int64_t bound_of(const struct reflector *reflector)
{
    return clamp(reflector->options.freshness->max_staleness, 0, 30 * SECOND);
}

static int64_t contact_age(const struct reflector *reflector)
{
    return freshness_report(reflector->options.freshness, clock_monotonic()).contact_age;
}

static void on_backoff_over(uv_timer_t *timer)
{
    struct reflector *reflector = timer->data;
    rate_limiter_wait(reflector->options.rate_limiter, &reflector->turn, reflector->failures > 1);
}

static void disconnect(struct reflector *reflector)
{
    channel_close(reflector->channel);
    reflector->channel = NULL;
    feed_reset(&reflector->feed);
}

static void report_break(struct reflector *reflector, const struct problem *fault)
{
    struct problem cause = *fault;
    problem_locate(&cause, reflector->watching ? "watch" : "list");
    freshness_broken(reflector->options.freshness, cause.text, clock_monotonic());
}

static void break_off(struct reflector *reflector, const struct problem *fault)
{
    report_break(reflector, fault);
    int64_t ceiling = clamp(FIRST_BACKOFF << clamp(reflector->failures++, 0, 8), 0, LONGEST_BACKOFF);
    int64_t delay = clock_jitter(ceiling / 2, ceiling);
    int64_t asked = reflector->channel ? channel_retry_after(reflector->channel) : 0;
    if (delay < asked + FIRST_BACKOFF / 2 && asked > 0)
        delay = asked + clock_jitter(FIRST_BACKOFF / 10, FIRST_BACKOFF / 2);
    disconnect(reflector);
    (void)uv_timer_start(&reflector->backoff, on_backoff_over, (uint64_t)(delay / MILLISECOND), 0);
}

static struct buffer start_url(const struct reflector *reflector)
{
    struct buffer url = buffer_with_limit(URL_LIMIT);
    buffer_append_span(&url, buffer_span(&reflector->endpoint->base_url));
    buffer_append_text(&url, reflector->options.collection);
    return url;
}

static void send_request(struct reflector *reflector, struct buffer *url, int64_t timeout,
                         bool same_connection)
{
    struct problem problem;
    bool sent = reflector->channel && buffer_ok(url) &&
                channel_get(reflector->channel, buffer_text(url), timeout, same_connection);
    buffer_free(url);
    if (!sent) {
        problem_no_memory(&problem);
        break_off(reflector, &problem);
    }
}

/* With no resourceVersion, so that the list is consistent and can't go back in time. */
static void request_page(struct reflector *reflector)
{
    struct buffer url = start_url(reflector);
    buffer_printf(&url, "&limit=%u", reflector->page_size);
    if (reflector->feed.next_page.size > 0) {
        buffer_append_text(&url, "&continue=");
        url_append_escaped(&url, buffer_span(&reflector->feed.next_page));
    }
    send_request(reflector, &url, clamp(bound_of(reflector) / 2, 5 * SECOND, 15 * SECOND), false);
}

static void start_list(struct reflector *reflector)
{
    feed_reset(&reflector->feed);
    reflector->watching = false;
    reflector->started = clock_monotonic();
    request_page(reflector);
}

/* A quiet watch sends nothing, so each is short: its clean end is the proof of contact. */
static void start_watch(struct reflector *reflector)
{
    int64_t bound = bound_of(reflector);
    /* A long list has used up some of the bound already. */
    int64_t left = clamp(reflector->options.freshness->max_staleness - contact_age(reflector), 0, bound);
    int64_t seconds = clamp(clock_jitter(left * 13 / 30, left * 8 / 15) / SECOND, 1,
                            clamp(bound / 2 / SECOND, 1, INT64_MAX));
    reflector->watching = true;
    reflector->started = clock_monotonic();
    reflector->watch_time = seconds * SECOND;
    struct buffer url = start_url(reflector);
    buffer_printf(
        &url, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRId64 "&resourceVersion=", seconds);
    url_append_escaped(&url, buffer_span(&reflector->feed.version));
    send_request(reflector, &url, reflector->watch_time + clamp(bound / 6, 800 * MILLISECOND, INT64_MAX),
                 channel_is_connected(reflector->channel));
}

static void end_page(struct reflector *reflector, const struct problem *fault)
{
    struct problem problem;
    if (!fault && !feed_page_end(&reflector->feed, &problem))
        fault = &problem;
    if (!fault && clock_monotonic() - reflector->started > CONSISTENCY_BOUND) {
        problem_set(&problem, "it did not end within 5 minutes");
        fault = &problem;
    }
    if (fault && reflector->feed.page_too_large && reflector->page_size > 1) {
        reflector->page_size = (reflector->page_size + PAGE_SHRINK - 1) / PAGE_SHRINK;
        start_list(reflector);
    } else if (fault) {
        break_off(reflector, fault);
    } else if (reflector->feed.next_page.size > 0) {
        request_page(reflector);
    } else {
        freshness_listed(reflector->options.freshness, reflector->started);
        reflector->relist_at =
            reflector->started + clock_jitter(5 * bound_of(reflector), 15 * bound_of(reflector) / 2);
        start_watch(reflector);
    }
}

static void end_watch(struct reflector *reflector, const struct problem *fault)
{
    struct problem problem;
    int64_t now = clock_monotonic();
    int64_t lasted = now - reflector->started;
    if (!fault && !feed_watch_end(&reflector->feed, &problem))
        fault = &problem;
    /* Twice running, since a server may well end one watch early; renewing for ever would be a hot loop. */
    bool hasty = lasted < SHORTEST_HEALTHY_WATCH;
    if (!fault && hasty && reflector->failures++ > 0) {
        problem_set(&problem, "the server keeps ending it at once");
        fault = &problem;
    }
    if (fault) {
        break_off(reflector, fault);
        return;
    }
    bool ran_full_time = lasted >= reflector->watch_time - 100 * MILLISECOND;
    if (ran_full_time)
        freshness_contact(reflector->options.freshness, now);
    if (!hasty)
        reflector->failures = 0;
    /* An early end proves no contact, and may come from a server that is going away. A list settles both. */
    bool in_doubt = !ran_full_time && (!channel_is_connected(reflector->channel) ||
                                       contact_age(reflector) > bound_of(reflector) / 4);
    if (in_doubt || now >= reflector->relist_at)
        start_list(reflector);
    else
        start_watch(reflector);
}

static void on_accepted(void *context)
{
    const struct reflector *reflector = context;
    if (reflector->watching)
        freshness_watching(reflector->options.freshness, clock_monotonic());
}

static bool on_received(void *context, struct span bytes, struct problem *problem)
{
    struct reflector *reflector = context;
    if (!reflector->watching)
        return feed_page_bytes(&reflector->feed, bytes, problem);
    size_t events = 0;
    if (!feed_watch_bytes(&reflector->feed, bytes, &events, problem)) {
        report_break(reflector, problem);
        return false;
    }
    if (events > 0)
        freshness_contact(reflector->options.freshness, clock_monotonic());
    return true;
}

static void on_ended(void *context, const struct problem *fault)
{
    struct reflector *reflector = context;
    rate_limiter_finish(reflector->options.rate_limiter, &reflector->turn);
    if (reflector->watching)
        end_watch(reflector, fault);
    else
        end_page(reflector, fault);
}

static void connect_and_list(void *context)
{
    static const struct channel_reader reader = {on_accepted, on_received, on_ended};
    struct reflector *reflector = context;
    (void)uv_timer_stop(&reflector->backoff);
    disconnect(reflector);
    if (reflector->next_endpoint) {
        endpoint_free(reflector->endpoint);
        reflector->endpoint = reflector->next_endpoint;
        reflector->next_endpoint = NULL;
    }
    reflector->channel = channel_open(reflector->options.transfers, reflector->endpoint, &reader, reflector);
    start_list(reflector);
}

struct reflector *reflector_create(const struct reflector_options *options)
{
    struct reflector *reflector = malloc(sizeof *reflector);
    if (!reflector)
        return NULL;
    *reflector = (struct reflector){.options = *options,
                                    .feed = feed_for(options->sink, options->context),
                                    .turn = {.take = connect_and_list, .context = reflector},
                                    .page_size = FULL_PAGE};
    (void)uv_timer_init(options->transfers->timer.loop, &reflector->backoff);
    reflector->backoff.data = reflector;
    return reflector;
}

const struct endpoint *reflector_endpoint(const struct reflector *reflector)
{
    return reflector->next_endpoint ? reflector->next_endpoint : reflector->endpoint;
}

void reflector_use(struct reflector *reflector, struct endpoint *endpoint)
{
    const struct endpoint *current = reflector_endpoint(reflector);
    if (current && endpoint_equal(current, endpoint)) {
        endpoint_free(endpoint);
        return;
    }
    endpoint_free(reflector->next_endpoint);
    reflector->next_endpoint = endpoint;
    reflector->failures = 0;
    rate_limiter_wait(reflector->options.rate_limiter, &reflector->turn, false);
}

static void free_reflector(uv_handle_t *timer)
{
    free(timer->data);
}

void reflector_stop(struct reflector *reflector)
{
    if (!reflector)
        return;
    rate_limiter_leave(&reflector->turn);
    disconnect(reflector);
    endpoint_free(reflector->endpoint);
    endpoint_free(reflector->next_endpoint);
    uv_close((uv_handle_t *)&reflector->backoff, free_reflector);
}
