/* Runs every libcurl transfer on one event loop. Call all of these on that loop. */
#pragma once

#include "auth/base/span.h"

#include <curl/curl.h>
#include <uv.h>

struct transfers {
    CURLM *multi;
    uv_timer_t timer;
    struct transfer *running;
};

struct transfer {
    CURL *easy;
    /* Called once for each start, outside any libcurl callback, so it may start another.
     * It must not free any transfer but its own. */
    void (*done)(struct transfer *transfer, CURLcode result);
    bool running;
    bool left_open; /* its connection, when it was done */
    struct transfer *prev, *next;
};

MUST_CHECK bool transfers_start(struct transfers *transfers, uv_loop_t *loop);

/* Cancel every transfer first. Run the loop to its end before freeing transfers. */
void transfers_stop(struct transfers *transfers);

/* Neither may be called from inside a libcurl callback. */
MUST_CHECK bool transfer_start(struct transfers *transfers, struct transfer *transfer);
void transfer_cancel(struct transfers *transfers, struct transfer *transfer);
