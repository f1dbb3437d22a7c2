/* Spaces out new connections, so that a fleet's handshakes and first lists can't starve healthy watches or
 * held reviews, on this machine or on an API server that many clusters share. Event loop only.
 *
 * There are three limits: a rate, a number of places for unanswered connections, and for each server a number
 * of handshakes. A server that hangs loses its places after a second, but never gets more handshakes. */
#pragma once

#include "cache/fingerprint.h"
#include "cache/name_table.h"

#include <uv.h>

/* Its owner sets the first three fields, and zeroes the rest. */
struct rate_limiter_entry {
    void (*start)(void *context);
    /* It waits behind handshakes that hang. This may not call the limiter. */
    void (*on_stalled)(void *context);
    void *context;
    struct fingerprint server_id;
    struct limited_server *handshake_with; /* set while it counts as one of that server's handshakes */
    struct rate_limiter_entry **queue;     /* the list that it is in, or NULL */
    bool is_retry;
    bool is_started;
    bool heard_of_stall;
    uint64_t started_at;
    struct rate_limiter_entry *prev, *next;
};

struct rate_limiter {
    uv_timer_t timer;
    unsigned credit;
    struct rate_limiter_entry *first_tries;
    struct rate_limiter_entry *retries;   /* these go last, so that dead clusters can't delay living ones */
    struct rate_limiter_entry *in_flight; /* these hold a place for a second */
    struct rate_limiter_entry *decoding;  /* these hold a place until bootgate has read their answers */
    struct name_table servers;            /* those with a handshake under way */
};

void rate_limiter_start(struct rate_limiter *limiter, uv_loop_t *loop);

/* Remove every entry first. */
void rate_limiter_stop(struct rate_limiter *limiter);

/* The entry is started later, from a timer. server_id tells which entries lead to the same server. */
void rate_limiter_add(struct rate_limiter *limiter, struct rate_limiter_entry *entry,
                      const struct fingerprint *server_id, bool is_retry);

/* These three tell how far a started entry has come. They do nothing to one that is still waiting. */
void rate_limiter_connected(struct rate_limiter *limiter, struct rate_limiter_entry *entry);
/* It holds a place for as long as its answer waits to be decoded, since more connections would only add to
 * that work. */
void rate_limiter_set_decoding(struct rate_limiter *limiter, struct rate_limiter_entry *entry,
                               bool is_decoding);
void rate_limiter_finish(struct rate_limiter *limiter, struct rate_limiter_entry *entry);

/* Whether it is waiting, started or neither. */
void rate_limiter_remove(struct rate_limiter *limiter, struct rate_limiter_entry *entry);
