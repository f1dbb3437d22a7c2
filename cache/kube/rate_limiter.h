/* Spaces out new connections, so that a fleet's handshakes and first lists can't starve healthy watches, on
 * this machine or on an API server that many clusters share. Event loop only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* Its owner sets the first two fields, and zeroes the rest. */
struct rate_limiter_entry {
    void (*start)(void *context);
    void *context;
    struct rate_limiter_entry **queue; /* the limiter's list that it is in, or NULL */
    uint64_t started_at;
    struct rate_limiter_entry *prev, *next;
};

struct rate_limiter {
    uv_timer_t timer;
    unsigned credit;
    struct rate_limiter_entry *first_tries;
    struct rate_limiter_entry *retries; /* these go last, so that dead clusters can't delay living ones */
    struct rate_limiter_entry *in_flight;
    struct rate_limiter_entry *overdue;  /* started over a second ago and unanswered; these hold no place */
    struct rate_limiter_entry *answered; /* these hold a place until bootgate has read the answer */
};

void rate_limiter_start(struct rate_limiter *limiter, uv_loop_t *loop);
void rate_limiter_stop(struct rate_limiter *limiter);

/* The entry is started later, from a timer. It then holds a place for a second, or until it is removed. */
void rate_limiter_add(struct rate_limiter *limiter, struct rate_limiter_entry *entry, bool is_retry);

/* For a started entry whose server has answered. It now holds a place for as long as bootgate is behind with
 * its own work, which more connections would only add to. */
void rate_limiter_keep_place(struct rate_limiter *limiter, struct rate_limiter_entry *entry);

/* Removes an entry that has been started. One that is waiting waits on. */
void rate_limiter_finish(struct rate_limiter *limiter, struct rate_limiter_entry *entry);
void rate_limiter_remove(struct rate_limiter_entry *entry);
