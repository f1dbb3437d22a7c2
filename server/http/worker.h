/* One thread of a listener: a libuv loop that accepts connections and runs a libmicrohttpd daemon of its own.
 * Only the listener's thread may call these.
 *
 * libmicrohttpd's own thread pool would not do. In 0.9.75 to 1.0 it spins on a stalled handshake, goes to
 * sleep when exactly 128 sockets are ready, and refuses new connections at its limit where we close an old
 * one. */
#pragma once

#include "server/http/connection.h"
#include "server/http/deferral.h"

enum worker_command {
    WORKER_CONTINUE,
    WORKER_STOP_ACCEPTING,
    WORKER_STOP,
};

struct worker {
    struct port *port;
    bool enforces_deadlines;
    bool accepting;
    pthread_t thread;
    struct MHD_Daemon *daemon;
    struct connection_set connections;
    struct deferrals deferrals;

    uv_loop_t loop;
    uv_poll_t daemon_poll;
    uv_poll_t accept_poll;
    uv_idle_t next_run;  /* active while the daemon has work that no socket will announce */
    uv_timer_t late_run; /* takes its place while that work may be a jammed upload */
    uv_timer_t tick;
    uv_async_t wakeup; /* for a command, or a connection that has resumed */

    _Atomic enum worker_command command;
    uv_sem_t stopped_accepting;
};

/* One worker of a port enforces the deadlines of all. On failure there is nothing to stop. */
MUST_CHECK bool worker_start(struct worker *worker, struct port *port, bool enforces_deadlines);

/* Each waits until it is done. */
void worker_stop_accepting(struct worker *worker);
void worker_stop(struct worker *worker);
