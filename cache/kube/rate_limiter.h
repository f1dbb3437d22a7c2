/* Spaces out new connections, so that a fleet's handshakes and first lists can't starve healthy watches, on
 * this machine or on an API server that many clusters share. One that hangs holds its place for a second
 * only. Event loop only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct rate_limiter_entry {
    void (*take)(void *context);
    void *context;
    struct rate_limiter_entry **queue; /* NULL unless waiting or under way */
    uint64_t taken_at;
    struct rate_limiter_entry *prev, *next;
};

struct rate_limiter {
    uv_timer_t timer;
    unsigned credit;
    struct rate_limiter_entry *first_tries;
    struct rate_limiter_entry
        *retries; /* served after first_tries, so that dead clusters can't delay living ones */
    struct rate_limiter_entry *under_way;
};

void rate_limiter_start(struct rate_limiter *rate_limiter, uv_loop_t *loop);
void rate_limiter_stop(struct rate_limiter *rate_limiter);

/* The turn is taken later, from a timer. */
void rate_limiter_wait(struct rate_limiter *rate_limiter, struct rate_limiter_entry *turn, bool is_retry);

/* Gives up the place of a turn that is under way. One that is waiting waits on. */
void rate_limiter_finish(struct rate_limiter *rate_limiter, struct rate_limiter_entry *turn);
void rate_limiter_leave(struct rate_limiter_entry *turn);
