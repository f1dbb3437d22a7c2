#include "cache/kube/rate_limiter.h"

#include <utlist.h>

/* One credit comes with each tick. A busy loop runs the timer late, so the rate also falls to what the
 * machine can do. */
enum {
    BURST = 32,
    TICK_MS = 4,
    PLACES = 64,
    LONGEST_IN_FLIGHT_MS = 1000,
    HANDSHAKES_PER_SERVER = 16,
    STALLED_HANDSHAKE_MS = 5000,
};

struct limited_server {
    unsigned handshakes;
    /* These are empty unless the handshakes are at their limit. */
    struct rate_limiter_entry *first_tries;
    struct rate_limiter_entry *retries;
    char id[];
};

static void leave_queue(struct rate_limiter_entry *entry)
{
    if (entry->queue)
        DL_DELETE(*entry->queue, entry);
    entry->queue = NULL;
}

static void move_to_queue(struct rate_limiter_entry **queue, struct rate_limiter_entry *entry)
{
    leave_queue(entry);
    entry->queue = queue;
    DL_APPEND(*queue, entry);
}

static struct rate_limiter_entry *take_first(struct rate_limiter_entry **queue)
{
    struct rate_limiter_entry *entry = *queue;
    if (!entry)
        return NULL;
    DL_DELETE(*queue, entry);
    entry->queue = NULL;
    return entry;
}

static unsigned queue_length(const struct rate_limiter_entry *queue)
{
    unsigned length;
    const struct rate_limiter_entry *counted;
    DL_COUNT(queue, counted, length);
    return length;
}

/* Returns false if the entry must wait for its server, in whose list it then is. */
static bool begin_handshake(struct rate_limiter *limiter, struct rate_limiter_entry *entry)
{
    if (entry->handshake_with)
        return true;
    struct span id = {(const char *)entry->server_id.bytes, sizeof entry->server_id.bytes};
    struct limited_server *server = name_table_find(&limiter->servers, id);
    if (!server)
        server = name_table_add(&limiter->servers, id, offsetof(struct limited_server, id));
    /* With no memory even for this, the connection will fail, and say why. */
    if (!server)
        return true;
    if (server->handshakes == HANDSHAKES_PER_SERVER) {
        if (entry->is_retry)
            move_to_queue(&server->retries, entry);
        else
            move_to_queue(&server->first_tries, entry);
        return false;
    }
    server->handshakes++;
    entry->handshake_with = server;
    return true;
}

static void free_overdue_places(struct rate_limiter *limiter, uint64_t now)
{
    struct rate_limiter_entry *entry;
    struct rate_limiter_entry *next;
    DL_FOREACH_SAFE(limiter->in_flight, entry, next) {
        if (now - entry->started_at < LONGEST_IN_FLIGHT_MS)
            return;
        leave_queue(entry);
    }
}

static struct rate_limiter_entry *next_to_start(struct rate_limiter *limiter)
{
    if (queue_length(limiter->in_flight) + queue_length(limiter->decoding) >= PLACES)
        return NULL;
    for (;;) {
        struct rate_limiter_entry *entry = take_first(&limiter->first_tries);
        if (!entry)
            entry = take_first(&limiter->retries);
        if (!entry)
            return NULL;
        if (begin_handshake(limiter, entry))
            return entry;
    }
}

static void rate_limiter_on_tick(uv_timer_t *timer)
{
    struct rate_limiter *limiter = timer->data;
    uint64_t now = uv_now(timer->loop);
    if (limiter->credit < BURST)
        limiter->credit++;
    free_overdue_places(limiter, now);
    while (limiter->credit > 0) {
        struct rate_limiter_entry *entry = next_to_start(limiter);
        if (!entry)
            break;
        limiter->credit--;
        move_to_queue(&limiter->in_flight, entry);
        entry->is_started = true;
        entry->started_at = now;
        entry->start(entry->context);
    }
    if (limiter->credit == BURST && !limiter->first_tries && !limiter->retries)
        (void)uv_timer_stop(timer);
}

static void start_ticking(struct rate_limiter *limiter)
{
    if (!uv_is_active((uv_handle_t *)&limiter->timer))
        (void)uv_timer_start(&limiter->timer, rate_limiter_on_tick, 0, TICK_MS);
}

/* A retry has a failure of its own to show. A first try would otherwise wait for minutes with no cause. */
static void report_stall(struct limited_server *server)
{
    for (struct rate_limiter_entry *entry = server->first_tries; entry; entry = entry->next) {
        if (!entry->heard_of_stall)
            entry->on_stalled(entry->context);
        entry->heard_of_stall = true;
    }
}

/* Returns false if no entry waits. One that does has already been at the front of its queue, and goes back.
 */
static bool pass_handshake_on(struct limited_server *server, struct rate_limiter_entry **waiting,
                              struct rate_limiter_entry **queue)
{
    struct rate_limiter_entry *entry = take_first(waiting);
    if (!entry)
        return false;
    entry->handshake_with = server;
    entry->queue = queue;
    DL_PREPEND(*queue, entry);
    return true;
}

/* The handshake passes straight to the next entry that waits for this server, so that none is forgotten. */
static void end_handshake(struct rate_limiter *limiter, struct rate_limiter_entry *entry)
{
    struct limited_server *server = entry->handshake_with;
    if (!server)
        return;
    entry->handshake_with = NULL;
    if (entry->is_started && uv_now(limiter->timer.loop) - entry->started_at >= STALLED_HANDSHAKE_MS)
        report_stall(server);
    bool passed_on = pass_handshake_on(server, &server->first_tries, &limiter->first_tries);
    if (!passed_on)
        passed_on = pass_handshake_on(server, &server->retries, &limiter->retries);
    if (passed_on) {
        start_ticking(limiter);
        return;
    }
    server->handshakes--;
    if (server->handshakes == 0)
        name_table_remove(&limiter->servers, server);
}

void rate_limiter_start(struct rate_limiter *limiter, uv_loop_t *loop)
{
    *limiter = (struct rate_limiter){.credit = BURST};
    (void)uv_timer_init(loop, &limiter->timer);
    limiter->timer.data = limiter;
}

void rate_limiter_stop(struct rate_limiter *limiter)
{
    uv_close((uv_handle_t *)&limiter->timer, NULL);
}

void rate_limiter_add(struct rate_limiter *limiter, struct rate_limiter_entry *entry,
                      const struct fingerprint *server_id, bool is_retry)
{
    rate_limiter_remove(limiter, entry);
    entry->server_id = *server_id;
    entry->is_retry = is_retry;
    entry->heard_of_stall = false;
    if (is_retry)
        move_to_queue(&limiter->retries, entry);
    else
        move_to_queue(&limiter->first_tries, entry);
    start_ticking(limiter);
}

void rate_limiter_connected(struct rate_limiter *limiter, struct rate_limiter_entry *entry)
{
    if (entry->is_started)
        end_handshake(limiter, entry);
}

void rate_limiter_set_decoding(struct rate_limiter *limiter, struct rate_limiter_entry *entry,
                               bool is_decoding)
{
    if (!entry->is_started)
        return;
    if (is_decoding)
        move_to_queue(&limiter->decoding, entry);
    else if (entry->queue == &limiter->decoding)
        leave_queue(entry);
}

void rate_limiter_finish(struct rate_limiter *limiter, struct rate_limiter_entry *entry)
{
    if (entry->is_started)
        rate_limiter_remove(limiter, entry);
}

void rate_limiter_remove(struct rate_limiter *limiter, struct rate_limiter_entry *entry)
{
    leave_queue(entry);
    end_handshake(limiter, entry);
    entry->is_started = false;
}
