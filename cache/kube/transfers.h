/* Runs every libcurl transfer on one libuv loop. Call all of these on that loop. */
#pragma once

#include "cache/kube/memory_budget.h"

#include <curl/curl.h>
#include <uv.h>

struct transfers {
    struct memory_budget *memory;
    size_t most_connections; /* that the open-file limit leaves room for; zero for no limit */
    size_t connections;
    CURLM *multi;
    uv_timer_t timer;   /* libcurl's one timeout */
    uv_idle_t dispatch; /* active while any transfer is queued */
    struct transfer *running;
    struct transfer *queue; /* those whose owners have yet to hear of their progress, oldest first */
};

struct transfer {
    CURL *easy;
    /* Called outside libcurl, after transfer_notify and when the transfer ends. It may start or cancel any
     * transfer, and free this one once it is cancelled. */
    void (*on_progress)(void *context);
    void *context;

    /* The owner only reads these. */
    bool running;
    CURLcode result;      /* once it has ended */
    bool connection_open; /* when it ended */

    bool unpolled; /* there was no memory to poll its socket */
    bool queued;
    struct transfer *prev, *next;
    struct transfer *queue_prev, *queue_next;
};

MUST_CHECK bool transfers_start(struct transfers *transfers, uv_loop_t *loop, struct memory_budget *memory);

/* Cancel every transfer first. Run the loop to its end before freeing transfers. */
void transfers_stop(struct transfers *transfers);

/* Neither may be called from inside a libcurl callback. After a cancel the owner hears nothing more. */
MUST_CHECK bool transfer_start(struct transfers *transfers, struct transfer *transfer);
void transfer_cancel(struct transfers *transfers, struct transfer *transfer);

/* Has on_progress called soon, behind the transfers that are already waiting. Safe inside libcurl. */
void transfer_notify(struct transfers *transfers, struct transfer *transfer);
