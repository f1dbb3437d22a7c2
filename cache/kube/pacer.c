#include "cache/kube/pacer.h"

#include <utlist.h>

/* A busy loop runs the timer late, so the pace also falls to what the machine can do. */
enum {
    BURST = 32,
    TICK_MS = 4,
};

static void on_tick(uv_timer_t *timer)
{
    struct pacer *pacer = timer->data;
    if (pacer->credit < BURST)
        pacer->credit++;
    for (; pacer->credit > 0 && (pacer->first_tries || pacer->retries); pacer->credit--) {
        struct turn *turn = pacer->first_tries ? pacer->first_tries : pacer->retries;
        pacer_leave(turn);
        turn->take(turn->context);
    }
    if (pacer->credit == BURST)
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
    pacer_leave(turn);
    turn->queue = is_retry ? &pacer->retries : &pacer->first_tries;
    DL_APPEND(*turn->queue, turn);
    if (!uv_is_active((uv_handle_t *)&pacer->timer))
        (void)uv_timer_start(&pacer->timer, on_tick, 0, TICK_MS);
}

void pacer_leave(struct turn *turn)
{
    if (turn->queue)
        DL_DELETE(*turn->queue, turn);
    turn->queue = NULL;
}
