#include "cache/kube/rate_limiter.h"

#include <utlist.h>

/* A busy loop runs the timer late, so the pace also falls to what the machine can do. */
enum {
    BURST = 32,
    TICK_MS = 4,
    MOST_UNDER_WAY = 64,
    PLACE_HELD_MS = 1000,
};

static void join(struct rate_limiter_entry **queue, struct rate_limiter_entry *turn)
{
    rate_limiter_leave(turn);
    turn->queue = queue;
    DL_APPEND(*queue, turn);
}

static struct rate_limiter_entry *next_turn(struct rate_limiter *rate_limiter, uint64_t now)
{
    while (rate_limiter->under_way && now - rate_limiter->under_way->taken_at >= PLACE_HELD_MS)
        rate_limiter_leave(rate_limiter->under_way);
    unsigned under_way;
    const struct rate_limiter_entry *turn;
    DL_COUNT(rate_limiter->under_way, turn, under_way);
    if (rate_limiter->credit == 0 || under_way >= MOST_UNDER_WAY)
        return NULL;
    return rate_limiter->first_tries ? rate_limiter->first_tries : rate_limiter->retries;
}

static void on_tick(uv_timer_t *timer)
{
    struct rate_limiter *rate_limiter = timer->data;
    if (rate_limiter->credit < BURST)
        rate_limiter->credit++;
    for (struct rate_limiter_entry *turn; (turn = next_turn(rate_limiter, uv_now(timer->loop)));
         rate_limiter->credit--) {
        join(&rate_limiter->under_way, turn);
        turn->taken_at = uv_now(timer->loop);
        turn->take(turn->context);
    }
    if (rate_limiter->credit == BURST && !rate_limiter->first_tries && !rate_limiter->retries)
        (void)uv_timer_stop(timer);
}

void rate_limiter_start(struct rate_limiter *rate_limiter, uv_loop_t *loop)
{
    *rate_limiter = (struct rate_limiter){.credit = BURST};
    (void)uv_timer_init(loop, &rate_limiter->timer);
    rate_limiter->timer.data = rate_limiter;
}

void rate_limiter_stop(struct rate_limiter *rate_limiter)
{
    uv_close((uv_handle_t *)&rate_limiter->timer, NULL);
}

void rate_limiter_wait(struct rate_limiter *rate_limiter, struct rate_limiter_entry *turn, bool is_retry)
{
    join(is_retry ? &rate_limiter->retries : &rate_limiter->first_tries, turn);
    if (!uv_is_active((uv_handle_t *)&rate_limiter->timer))
        (void)uv_timer_start(&rate_limiter->timer, on_tick, 0, TICK_MS);
}

void rate_limiter_finish(struct rate_limiter *rate_limiter, struct rate_limiter_entry *turn)
{
    if (turn->queue == &rate_limiter->under_way)
        rate_limiter_leave(turn);
}

void rate_limiter_leave(struct rate_limiter_entry *turn)
{
    if (turn->queue)
        DL_DELETE(*turn->queue, turn);
    turn->queue = NULL;
}
