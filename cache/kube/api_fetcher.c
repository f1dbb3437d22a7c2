#include "cache/kube/api_fetcher.h"

#include "cache/clock.h"

#include <stdlib.h>
#include <utlist.h>

#define IDLE_TIME (2 * SECOND)

enum fetch_state {
    FETCH_DELAYED,
    FETCH_QUEUED,
    FETCH_SENT,
};

struct api_fetch {
    struct api_fetcher *fetcher;
    struct api_fetch_order order; /* on_done is NULL once it is cancelled */
    struct buffer path;
    enum fetch_state state;
    uv_timer_t delay;
    struct api_fetch *prev, *next;
};

struct fetch_slot {
    struct api_fetcher *fetcher;
    struct api_connection *connection; /* NULL while closed */
    struct api_fetch *fetch;           /* NULL while idle */
    struct buffer body;
    int64_t idle_since;
};

struct api_fetcher {
    struct api_fetcher_options options;
    struct endpoint *endpoint;
    struct api_fetch *queue;
    size_t open_connections;
    uv_timer_t timer; /* sends what is queued, and closes what is idle */
    struct fetch_slot slots[];
};

static void fetcher_on_timer(uv_timer_t *timer);

static void set_fetcher_timer(struct api_fetcher *fetcher, int64_t delay)
{
    if (!uv_is_closing((uv_handle_t *)&fetcher->timer))
        (void)uv_timer_start(&fetcher->timer, fetcher_on_timer, (uint64_t)(delay / MILLISECOND), 0);
}

static void free_timer_owner(uv_handle_t *timer)
{
    free(timer->data);
}

static void fetch_free(struct api_fetch *fetch)
{
    buffer_free(&fetch->path);
    uv_close((uv_handle_t *)&fetch->delay, free_timer_owner);
}

static void fetch_queue_first(struct api_fetch *fetch)
{
    fetch->state = FETCH_QUEUED;
    DL_PREPEND(fetch->fetcher->queue, fetch);
    set_fetcher_timer(fetch->fetcher, 0);
}

static void fetch_on_delay_over(uv_timer_t *timer)
{
    struct api_fetch *fetch = timer->data;
    fetch->state = FETCH_QUEUED;
    DL_APPEND(fetch->fetcher->queue, fetch);
    set_fetcher_timer(fetch->fetcher, 0);
}

/* A request under way goes back to the queue. */
static void slot_close(struct fetch_slot *slot)
{
    if (slot->connection)
        slot->fetcher->open_connections--;
    api_connection_close(slot->connection);
    slot->connection = NULL;
    buffer_free(&slot->body);
    struct api_fetch *fetch = slot->fetch;
    slot->fetch = NULL;
    if (!fetch)
        return;
    if (fetch->order.on_done)
        fetch_queue_first(fetch);
    else
        fetch_free(fetch);
}

/* The slot is made idle before the owner is told, since the owner may do anything. */
static void slot_finish(struct fetch_slot *slot, enum api_progress progress, struct problem *problem)
{
    struct api_fetch_order order = slot->fetch->order;
    struct api_fetch_result result = {
        .reply = api_connection_reply(slot->connection), .size = slot->body.size, .problem = problem};
    struct document document = {0};
    if (progress == API_DONE && order.on_done) {
        size_t budget = slot->fetcher->options.parse_budget;
        if (document_parse_json(&document, buffer_span(&slot->body), budget, problem))
            result.document = &document;
    }
    fetch_free(slot->fetch);
    slot->fetch = NULL;
    slot->idle_since = clock_monotonic();
    buffer_free(&slot->body);
    if (progress == API_FAILED)
        slot_close(slot);
    if (order.on_done)
        order.on_done(order.context, &result);
    document_free(&document);
}

static void slot_on_progress(void *context)
{
    struct fetch_slot *slot = context;
    struct problem problem;
    enum api_progress progress = API_FAILED;
    if (slot->body.fault == BUFFER_FULL)
        problem_too_large(&problem, "the reply is over the limit of %zu KiB", slot->body.limit / KIB);
    else if (!buffer_ok(&slot->body))
        problem_no_memory(&problem);
    else
        progress = api_connection_continue(slot->connection, &problem);
    if (progress == API_PENDING)
        return;
    set_fetcher_timer(slot->fetcher, 0);
    slot_finish(slot, progress, &problem);
}

static void slot_send_next(struct fetch_slot *slot)
{
    struct api_fetcher *fetcher = slot->fetcher;
    struct api_fetch *fetch = fetcher->queue;
    DL_DELETE(fetcher->queue, fetch);
    fetch->state = FETCH_SENT;
    slot->fetch = fetch;
    slot->body = buffer_with_limit(fetcher->options.reply_limit);
    if (!slot->connection) {
        slot->connection = api_connection_open(fetcher->options.transfers, fetcher->endpoint);
        if (slot->connection)
            fetcher->open_connections++;
        api_connection_set_reader(slot->connection, slot_on_progress, slot);
    }
    struct api_request request = {.path = &fetch->path,
                                  .accept = fetch->order.accept,
                                  .timeout = fetcher->options.timeout,
                                  .reads_not_found = fetcher->options.reads_not_found,
                                  .yields_to_watches = fetcher->options.yields_to_watches,
                                  .body = &slot->body};
    struct problem problem;
    if (api_connection_get(slot->connection, &request, &problem))
        return;
    /* Not at once, or a long queue of requests that all fail here would hold the loop. */
    set_fetcher_timer(fetcher, MILLISECOND);
    slot_finish(slot, API_FAILED, &problem);
}

/* An open connection if one is idle, or else a closed one that may be opened, or else NULL. */
static struct fetch_slot *find_free_slot(struct api_fetcher *fetcher)
{
    struct fetch_slot *closed = NULL;
    for (size_t i = 0; i < fetcher->options.most_connections; i++) {
        struct fetch_slot *slot = &fetcher->slots[i];
        if (!slot->connection)
            closed = slot;
        else if (!slot->fetch)
            return slot;
    }
    if (fetcher->open_connections > 0 && !api_connection_can_be_spared(fetcher->options.transfers))
        return NULL;
    return closed;
}

static void close_idle_slots(struct api_fetcher *fetcher)
{
    for (size_t i = 0; i < fetcher->options.most_connections; i++) {
        struct fetch_slot *slot = &fetcher->slots[i];
        if (slot->fetch || !slot->connection)
            continue;
        if (clock_monotonic() - slot->idle_since >= IDLE_TIME)
            slot_close(slot);
        else
            set_fetcher_timer(fetcher, IDLE_TIME / 4);
    }
}

static void fetcher_on_timer(uv_timer_t *timer)
{
    struct api_fetcher *fetcher = timer->data;
    close_idle_slots(fetcher);
    for (size_t i = 0; i < fetcher->options.most_connections; i++) {
        if (!fetcher->queue || !fetcher->endpoint)
            return;
        struct fetch_slot *slot = find_free_slot(fetcher);
        if (!slot)
            return;
        slot_send_next(slot);
    }
}

struct api_fetcher *api_fetcher_create(const struct api_fetcher_options *options)
{
    struct api_fetcher *fetcher =
        calloc(1, sizeof *fetcher + options->most_connections * sizeof fetcher->slots[0]);
    if (!fetcher)
        return NULL;
    fetcher->options = *options;
    for (size_t i = 0; i < options->most_connections; i++)
        fetcher->slots[i].fetcher = fetcher;
    (void)uv_timer_init(options->transfers->timer.loop, &fetcher->timer);
    fetcher->timer.data = fetcher;
    return fetcher;
}

static void fetcher_drop_endpoint(struct api_fetcher *fetcher)
{
    for (size_t i = 0; i < fetcher->options.most_connections; i++)
        slot_close(&fetcher->slots[i]);
    endpoint_free(fetcher->endpoint);
    fetcher->endpoint = NULL;
}

void api_fetcher_use(struct api_fetcher *fetcher, struct endpoint *endpoint)
{
    if (fetcher->endpoint && endpoint_equal(fetcher->endpoint, endpoint))
        return;
    fetcher_drop_endpoint(fetcher);
    fetcher->endpoint = endpoint_hold(endpoint);
    set_fetcher_timer(fetcher, 0);
}

void api_fetcher_stop(struct api_fetcher *fetcher)
{
    if (!fetcher)
        return;
    fetcher_drop_endpoint(fetcher);
    uv_close((uv_handle_t *)&fetcher->timer, free_timer_owner);
}

struct api_fetch *api_fetch_start(struct api_fetcher *fetcher, const struct api_fetch_order *order)
{
    struct api_fetch *fetch = malloc(sizeof *fetch);
    if (!fetch)
        return NULL;
    *fetch = (struct api_fetch){
        .fetcher = fetcher, .order = *order, .path = api_path_of(buffer_text(order->path))};
    fetch->order.path = &fetch->path;
    (void)uv_timer_init(fetcher->timer.loop, &fetch->delay);
    fetch->delay.data = fetch;
    if (!buffer_ok(order->path) || !buffer_ok(&fetch->path)) {
        fetch_free(fetch);
        return NULL;
    }
    (void)uv_timer_start(&fetch->delay, fetch_on_delay_over, (uint64_t)(order->delay / MILLISECOND), 0);
    return fetch;
}

static void fetch_stop_waiting(struct api_fetch *fetch)
{
    (void)uv_timer_stop(&fetch->delay);
    if (fetch->state == FETCH_QUEUED)
        DL_DELETE(fetch->fetcher->queue, fetch);
}

void api_fetch_hurry(struct api_fetch *fetch)
{
    if (fetch->state == FETCH_SENT)
        return;
    fetch_stop_waiting(fetch);
    fetch_queue_first(fetch);
}

void api_fetch_cancel(struct api_fetch *fetch)
{
    if (!fetch)
        return;
    /* Its reply is still read, since breaking off would cost the next request a handshake. */
    if (fetch->state == FETCH_SENT) {
        fetch->order.on_done = NULL;
        return;
    }
    fetch_stop_waiting(fetch);
    fetch_free(fetch);
}
