#include "cache/kube/rate_limiter.h"

#include <utlist.h>

/* One credit comes with each tick. A busy loop runs the timer late, so the rate also falls to what the
 * machine can do. */
enum {
    BURST = 32,
    TICK_MS = 4,
    PLACES = 64,
    LONGEST_IN_FLIGHT_MS = 1000, /* so that a server that hangs does not keep its place */
};

void rate_limiter_remove(struct rate_limiter_entry *entry)
{
    if (entry->queue)
        DL_DELETE(*entry->queue, entry);
    entry->queue = NULL;
}

static void move_to_queue(struct rate_limiter_entry **queue, struct rate_limiter_entry *entry)
{
    rate_limiter_remove(entry);
    entry->queue = queue;
    DL_APPEND(*queue, entry);
}

static unsigned queue_length(const struct rate_limiter_entry *queue)
{
    unsigned length;
    const struct rate_limiter_entry *counted;
    DL_COUNT(queue, counted, length);
    return length;
}

static struct rate_limiter_entry *next_to_start(struct rate_limiter *limiter, uint64_t now)
{
    while (limiter->in_flight && now - limiter->in_flight->started_at >= LONGEST_IN_FLIGHT_MS)
        move_to_queue(&limiter->overdue, limiter->in_flight);
    if (queue_length(limiter->in_flight) + queue_length(limiter->answered) >= PLACES)
        return NULL;
    if (limiter->first_tries)
        return limiter->first_tries;
    return limiter->retries;
}

static void rate_limiter_on_tick(uv_timer_t *timer)
{
    struct rate_limiter *limiter = timer->data;
    uint64_t now = uv_now(timer->loop);
    if (limiter->credit < BURST)
        limiter->credit++;
    while (limiter->credit > 0) {
        struct rate_limiter_entry *entry = next_to_start(limiter, now);
        if (!entry)
            break;
        limiter->credit--;
        move_to_queue(&limiter->in_flight, entry);
        entry->started_at = now;
        entry->start(entry->context);
    }
    if (limiter->credit == BURST && !limiter->first_tries && !limiter->retries)
        (void)uv_timer_stop(timer);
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

void rate_limiter_add(struct rate_limiter *limiter, struct rate_limiter_entry *entry, bool is_retry)
{
    if (is_retry)
        move_to_queue(&limiter->retries, entry);
    else
        move_to_queue(&limiter->first_tries, entry);
    if (!uv_is_active((uv_handle_t *)&limiter->timer))
        (void)uv_timer_start(&limiter->timer, rate_limiter_on_tick, 0, TICK_MS);
}

void rate_limiter_keep_place(struct rate_limiter *limiter, struct rate_limiter_entry *entry)
{
    if (entry->queue == &limiter->in_flight || entry->queue == &limiter->overdue)
        move_to_queue(&limiter->answered, entry);
}

void rate_limiter_finish(struct rate_limiter *limiter, struct rate_limiter_entry *entry)
{
    if (entry->queue == &limiter->first_tries || entry->queue == &limiter->retries)
        return;
    rate_limiter_remove(entry);
}
