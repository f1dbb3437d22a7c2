/* Takes a connection out of libmicrohttpd's hands while it waits for something, and gives it back. No thread
 * waits with it.
 *
 * libmicrohttpd never closes a suspended connection, so a suspension is valid at least until it is ended.
 * Every suspension must be ended before its worker stops. */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <uv.h>

struct suspension {
    struct MHD_Connection *mhd;
    uv_async_t *wakeup; /* makes the connection's worker run its daemon */
    atomic_bool active;
};

/* On the connection's worker, before any other thread can know of the suspension. */
void suspension_begin(struct suspension *suspension);

/* Any thread. Only the first call has an effect, so an event and a deadline may race to end one suspension.
 * The worker may free the connection as soon as that call has been made: whoever else might still call must
 * do so under a lock that the worker takes when the request ends. */
void suspension_end(struct suspension *suspension);

/* Once this returns false, the worker may read all that a thread wrote before it ended the suspension. */
bool suspension_is_active(const struct suspension *suspension);
