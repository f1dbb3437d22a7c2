#include "cache/kube/pacer.h"

#include <utlist.h>

/* A busy loop runs the timer late, so the pace also falls to what the machine can do. */
enum {
    BURST = 32,
    TICK_MS = 4,
    MOST_UNDER_WAY = 64,
    PLACE_HELD_MS = 1000,
};

static void join(struct turn **queue, struct turn *turn)
{
    pacer_leave(turn);
    turn->queue = queue;
    DL_APPEND(*queue, turn);
}

static struct turn *next_turn(struct pacer *pacer, uint64_t now)
{
    while (pacer->under_way && now - pacer->under_way->taken_at >= PLACE_HELD_MS)
        pacer_leave(pacer->under_way);
    unsigned under_way;
    const struct turn *turn;
    DL_COUNT(pacer->under_way, turn, under_way);
    if (pacer->credit == 0 || under_way >= MOST_UNDER_WAY)
        return NULL;
    return pacer->first_tries ? pacer->first_tries : pacer->retries;
}

static void on_tick(uv_timer_t *timer)
{
    struct pacer *pacer = timer->data;
    if (pacer->credit < BURST)
        pacer->credit++;
    for (struct turn *turn; (turn = next_turn(pacer, uv_now(timer->loop))); pacer->credit--) {
        join(&pacer->under_way, turn);
        turn->taken_at = uv_now(timer->loop);
        turn->take(turn->context);
    }
    if (pacer->credit == BURST && !pacer->first_tries && !pacer->retries)
        (void)uv_timer_stop(timer);
}

void pacer_start(struct pacer *pacer, uv_loop_t *loop)
{
    *pacer = (struct pacer){.credit = BURST};
    (void)uv_timer_init(loop, &pacer->timer);
    pacer->timer.data = pacer;
}

void pacer_stop(struct pacer *pacer)
{
    uv_close((uv_handle_t *)&pacer->timer, NULL);
}

void pacer_wait(struct pacer *pacer, struct turn *turn, bool is_retry)
{
    join(is_retry ? &pacer->retries : &pacer->first_tries, turn);
    if (!uv_is_active((uv_handle_t *)&pacer->timer))
        (void)uv_timer_start(&pacer->timer, on_tick, 0, TICK_MS);
}

void pacer_finish(struct pacer *pacer, struct turn *turn)
{
    if (turn->queue == &pacer->under_way)
        pacer_leave(turn);
}

void pacer_leave(struct turn *turn)
{
    if (turn->queue)
        DL_DELETE(*turn->queue, turn);
    turn->queue = NULL;
}
