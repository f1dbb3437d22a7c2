/* One thread for slow replies, so that no listing or scrape ever stands before a review.
 * A waiting errand holds its connection open past any deadline, and a finished one holds its reply until that
 * is read, so errands are limited, in all and for each caller. */
#pragma once

#include "server/http/exchange.h"

#include <uv.h>

struct errand {
    struct exchange *exchange;
    const char *caller;
    uv_async_t *wake; /* the loop that runs its daemon */
    bool taken_up;
    struct errand *prev, *next;
};

struct errands {
    const struct service *service;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct errand *all; /* oldest first */
    bool running;
};

MUST_CHECK bool errands_start(struct errands *errands, const struct service *service);

/* Refuses those still waiting, and resumes their connections. */
void errands_stop(struct errands *errands);

/* From libmicrohttpd's handler: suspends the connection until the exchange has its reply.
 * False where the exchange has been refused instead. */
MUST_CHECK bool errands_add(struct errands *errands, struct errand *errand);

/* Call before reading that reply. */
void errands_collect(struct errands *errands);

/* Call when the request of an added errand has ended. */
void errands_remove(struct errands *errands, struct errand *errand);
