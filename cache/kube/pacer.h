/* Spaces out new connections, so that a fleet's handshakes and first lists can't starve healthy watches.
 * It limits the rate, not the number under way: servers that hang hold nobody's place. Event loop only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct turn {
    void (*take)(void *context);
    void *context;
    struct turn **queue; /* NULL unless waiting */
    struct turn *prev, *next;
};

struct pacer {
    uv_timer_t timer;
    unsigned credit;
    struct turn *first_tries;
    struct turn *retries; /* served after first_tries, so that dead clusters can't delay living ones */
};

void pacer_start(struct pacer *pacer, uv_loop_t *loop);
void pacer_stop(struct pacer *pacer);

/* The turn is taken later, from a timer. */
void pacer_wait(struct pacer *pacer, struct turn *turn, bool is_retry);
void pacer_leave(struct turn *turn);
