/* One thread that answers the slow requests in turn, so that no quick request ever waits behind one. */
#pragma once

#include "server/http/exchange.h"

#include <pthread.h>

/* The connection owns it. */
struct slow_job {
    struct exchange *exchange;
    const atomic_bool *dropped; /* once set, nobody will read the answer */
    bool started;
    struct slow_job *prev, *next;
};

struct slow_queue {
    const struct service *service;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct slow_job *jobs; /* oldest first */
    bool running;
};

/* The listener's thread calls these two. Stopping refuses the waiting jobs, and resumes their connections. */
MUST_CHECK bool slow_queue_start(struct slow_queue *queue, const struct service *service);
void slow_queue_stop(struct slow_queue *queue);

/* A worker calls this from libmicrohttpd's handler. It suspends the connection until the exchange has its
 * reply. False where the exchange has been refused instead. */
MUST_CHECK bool slow_queue_add(struct slow_queue *queue, struct slow_job *job);

/* The same worker calls this when the request of a job that it added has ended. */
void slow_queue_remove(struct slow_queue *queue, struct slow_job *job);
