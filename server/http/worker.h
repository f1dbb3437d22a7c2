/* One thread of a listener: a libuv loop that accepts connections and runs a libmicrohttpd daemon of its own.
 * libmicrohttpd's own pool would not do: in 0.9.75 it spins on a stalled handshake, sleeps on exactly 128
 * ready sockets, and turns newcomers away at its limit. */
#pragma once

#include "server/http/listener.h"

#include <uv.h>

struct worker {
    struct listener *listener;
    pthread_t thread;
    uv_loop_t loop;
    struct MHD_Daemon *daemon;
    uv_poll_t daemon_ready;
    uv_poll_t newcomer_ready;
    uv_idle_t more_to_do;
    uv_timer_t tick;
    uv_async_t signal;
    uv_sem_t quiesced;
    _Atomic int order;
    bool accepting;
    struct connection *connections;
    struct connection *starved; /* in this run of the daemon */
};

/* On failure there is nothing to stop. */
MUST_CHECK bool worker_start(struct worker *worker, struct listener *listener);

/* Both wait until it is done. */
void worker_quiesce(struct worker *worker);
void worker_stop(struct worker *worker);

/* On the worker's thread: the daemon has work that no socket will announce. */
void worker_nudge(struct worker *worker);
