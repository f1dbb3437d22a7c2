/* One thread for slow replies, so that no listing or scrape ever stands before a review. */
#pragma once

#include "server/http/exchange.h"

#include <uv.h>

struct errand {
    struct exchange *exchange;
    uv_async_t *wake; /* the loop that runs its daemon */
    struct errand *prev, *next;
};

struct errands {
    const struct service *service;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct errand *queue;
    bool running;
};

MUST_CHECK bool errands_start(struct errands *errands, const struct service *service);

/* Refuses those still waiting, and resumes their connections. */
void errands_stop(struct errands *errands);

/* From libmicrohttpd's handler: suspends the connection until the exchange has its reply. False once stopped.
 */
MUST_CHECK bool errands_add(struct errands *errands, struct errand *errand);

/* Call before reading that reply. */
void errands_collect(struct errands *errands);
