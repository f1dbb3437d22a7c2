/* What all the threads of one listener share. Any thread may use it. */
#pragma once

#include "server/http/address.h"
#include "server/http/connection_table.h"
#include "server/http/quota.h"
#include "server/http/slow_queue.h"

/* An upload that has jammed libmicrohttpd before 1.0 makes each run of its daemon slower, and can't be told
 * from one that has paused. kube-apiserver sends no chunks. */
enum {
    CHUNKED_UPLOADS_PER_CALLER = 64
};

struct port_options {
    union address address;
    enum port_sharing sharing;
    struct tls *tls; /* NULL for plain HTTP, where every caller is an operator */
    struct service service;
    struct connection_limits limits;
    unsigned threads;
};

struct port {
    struct port_options options; /* constant once it listens; the address has its real port number */
    int socket;
    bool is_loopback;
    struct connection_table connections;
    struct slow_queue slow_queue;
    struct quota quick_memory; /* see struct request_limits */
    struct quota slow_memory;
    struct quota slow_requests;
    struct quota chunked_uploads;
    atomic_bool stopping; /* each reply now closes its connection, so that callers move to another replica */
    atomic_bool deferrals_ended; /* each deferred request must now be answered, and no more may be deferred */
};
