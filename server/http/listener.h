/* An HTTP server on one port, with a pool of threads. One thread makes all of these calls.
 *
 * From the top down, each part uses only those below it:
 *
 *   listener    starts and stops the threads
 *   worker      one thread: accepts connections, and runs a libmicrohttpd daemon
 *   request     reads one request within its limits, has the service answer it, and sends the reply
 *   deferral    keeps the requests whose answers the service has put off
 *   connection  one socket, from accept to close, over a tls_transport
 *   port        what the threads share: the options, the connection_table, the quotas and the slow_queue
 *   exchange    what the service sees */
#pragma once

#include "server/http/port.h"

struct listener {
    struct port port;
    struct worker *workers;
    unsigned worker_count;
};

/* Stop the listener, whatever the result. */
MUST_CHECK bool listener_start(struct listener *listener, const struct port_options *options,
                               struct problem *problem);

/* Takes no new connection. Open ones go on. */
void listener_stop_accepting(struct listener *listener);

/* Closes every connection. It takes a zeroed listener too. */
void listener_stop(struct listener *listener);
