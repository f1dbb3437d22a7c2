/* Spaces out new connections, so that a fleet's handshakes and first lists can't starve healthy watches, on
 * this machine or on an API server that many clusters share. One that hangs holds its place for a second
 * only. Event loop only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct turn {
    void (*take)(void *context);
    void *context;
    struct turn **queue; /* NULL unless waiting or under way */
    uint64_t taken_at;
    struct turn *prev, *next;
};

struct pacer {
    uv_timer_t timer;
    unsigned credit;
    struct turn *first_tries;
    struct turn *retries; /* served after first_tries, so that dead clusters can't delay living ones */
    struct turn *under_way;
};

void pacer_start(struct pacer *pacer, uv_loop_t *loop);
void pacer_stop(struct pacer *pacer);

/* The turn is taken later, from a timer. */
void pacer_wait(struct pacer *pacer, struct turn *turn, bool is_retry);

/* Gives up the place of a turn that is under way. One that is waiting waits on. */
void pacer_finish(struct pacer *pacer, struct turn *turn);
void pacer_leave(struct turn *turn);
