/* The requests of one worker whose answers the service has put off. Each stays suspended, free of the
 * connection deadlines, until the service replies. Only that worker's thread may call these. */
#pragma once

#include "auth/base/problem.h"

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

struct connection;

struct deferrals {
    struct connection *connections;
    uv_async_t wakeup;
    uv_timer_t timer;
    int64_t timer_due; /* monotonic; meaningful while the timer is active */
};

/* The worker closes the handles with the rest of its loop's. */
MUST_CHECK bool deferrals_start(struct deferrals *deferrals, uv_loop_t *loop);

/* From libmicrohttpd's handler, once the service has deferred the connection's exchange. */
void deferrals_add(struct deferrals *deferrals, struct connection *connection);

/* Has the service look again at each request that is woken, is due, or may be deferred no longer. Call a few
 * times a second, and before the daemon stops. */
void deferrals_resume_due(struct deferrals *deferrals);
