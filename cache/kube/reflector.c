#include "cache/kube/reflector.h"

#include "cache/clock.h"
#include "cache/kube/api_connection.h"
#include "cache/kube/list_decoder.h"
#include "cache/kube/resource_version.h"
#include "cache/kube/url.h"
#include "cache/kube/watch_decoder.h"

#include <inttypes.h>
#include <stdlib.h>

#define URL_LIMIT (128 * KIB)
#define FIRST_BACKOFF (500 * MILLISECOND)
#define LONGEST_BACKOFF (10 * SECOND)
#define SHORTEST_HEALTHY_WATCH (900 * MILLISECOND)
enum {
    PAGE_SHRINK = 8,
};

struct reflector {
    struct reflector_options options;
    struct endpoint *endpoint;
    struct endpoint *next_endpoint;    /* takes over at our turn */
    struct api_connection *connection; /* NULL between a break and the next list */
    struct list_decoder list;
    struct watch_decoder watch;
    struct buffer version;
    bool accepted;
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
    api_connection_close(reflector->connection);
    reflector->connection = NULL;
    list_decoder_reset(&reflector->list);
    watch_decoder_reset(&reflector->watch);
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
    int64_t asked = reflector->connection ? api_connection_reply(reflector->connection).retry_after : 0;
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

static void on_progress(void *context);

static void send_request(struct reflector *reflector, struct buffer *url, int64_t timeout,
                         bool same_connection)
{
    struct problem problem;
    bool sent = api_connection_get(
        reflector->connection,
        &(struct api_request){url, timeout, same_connection,
                              reflector->watching ? &reflector->watch.received : &reflector->list.page,
                              on_progress, reflector});
    reflector->accepted = false;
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
    if (!list_decoder_append_query(&reflector->list, reflector->page_size, &url))
        url.fault = BUFFER_NO_MEMORY;
    send_request(reflector, &url, clamp(bound_of(reflector) / 2, 5 * SECOND, 15 * SECOND), false);
}

static void start_list(struct reflector *reflector)
{
    list_decoder_reset(&reflector->list);
    watch_decoder_reset(&reflector->watch);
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
    url_append_escaped(&url, buffer_span(&reflector->version));
    send_request(reflector, &url, reflector->watch_time + clamp(bound / 6, 800 * MILLISECOND, INT64_MAX),
                 api_connection_reply(reflector->connection).connection_open);
}

static void end_page(struct reflector *reflector, const struct problem *fault)
{
    struct problem problem;
    if (!fault && !(list_decoder_read_page(&reflector->list, &problem) &&
                    list_decoder_apply_page(&reflector->list, &problem)))
        fault = &problem;
    if (!fault && clock_monotonic() - reflector->started > CONSISTENCY_BOUND) {
        problem_set(&problem, "it did not end within 5 minutes");
        fault = &problem;
    }
    if (fault && reflector->list.page_too_large && reflector->page_size > 1) {
        reflector->page_size = (reflector->page_size + PAGE_SHRINK - 1) / PAGE_SHRINK;
        start_list(reflector);
    } else if (fault) {
        break_off(reflector, fault);
    } else if (!list_decoder_is_complete(&reflector->list)) {
        request_page(reflector);
    } else {
        resource_version_move(&reflector->version, &reflector->list.version);
        list_decoder_reset(&reflector->list);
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
    if (!fault && !watch_decoder_check_end(&reflector->watch, &problem))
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
    bool in_doubt = !ran_full_time && (!api_connection_reply(reflector->connection).connection_open ||
                                       contact_age(reflector) > bound_of(reflector) / 4);
    if (in_doubt || now >= reflector->relist_at)
        start_list(reflector);
    else
        start_watch(reflector);
}

static bool apply_events(struct reflector *reflector, struct problem *problem)
{
    for (;;) {
        size_t size;
        if (!watch_decoder_next(&reflector->watch, &size, problem))
            return false;
        if (size == 0)
            return true;
        if (!watch_decoder_read_event(&reflector->watch, problem))
            return false;
        if (!watch_decoder_apply_event(&reflector->watch, problem))
            return false;
        resource_version_move(&reflector->version, &reflector->watch.version);
        freshness_contact(reflector->options.freshness, clock_monotonic());
    }
}

static void on_progress(void *context)
{
    struct reflector *reflector = context;
    struct problem problem;
    struct api_reply reply = api_connection_reply(reflector->connection);
    if (reflector->watching && reply.status == 200 && !reflector->accepted)
        freshness_watching(reflector->options.freshness, clock_monotonic());
    reflector->accepted = reply.status == 200;
    bool ok = apply_events(reflector, &problem);
    /* A page that overflowed ended its transfer, and the decoder has the better words for that. */
    if (ok && buffer_ok(&reflector->list.page))
        ok = api_connection_check(reflector->connection, &problem);
    if (ok && !reply.ended) {
        api_connection_read_more(reflector->connection);
        return;
    }
    rate_limiter_finish(reflector->options.rate_limiter, &reflector->turn);
    if (reflector->watching)
        end_watch(reflector, ok ? NULL : &problem);
    else
        end_page(reflector, ok ? NULL : &problem);
}

static void connect_and_list(void *context)
{
    struct reflector *reflector = context;
    (void)uv_timer_stop(&reflector->backoff);
    disconnect(reflector);
    if (reflector->next_endpoint) {
        endpoint_free(reflector->endpoint);
        reflector->endpoint = reflector->next_endpoint;
        reflector->next_endpoint = NULL;
    }
    reflector->connection = api_connection_open(reflector->options.transfers, reflector->endpoint);
    start_list(reflector);
}

struct reflector *reflector_create(const struct reflector_options *options)
{
    struct reflector *reflector = malloc(sizeof *reflector);
    if (!reflector)
        return NULL;
    *reflector = (struct reflector){.options = *options,
                                    .list = list_decoder_for(options->handler, options->context),
                                    .watch = watch_decoder_for(options->handler, options->context),
                                    .version = resource_version_empty(),
                                    .turn = {.take = connect_and_list, .context = reflector},
                                    .page_size = LIST_FULL_PAGE};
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
    buffer_free(&reflector->version);
    uv_close((uv_handle_t *)&reflector->backoff, free_reflector);
}
