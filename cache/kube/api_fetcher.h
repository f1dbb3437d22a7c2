/* Single GET requests to one API server. They wait in one queue for a few connections, which are opened as
 * needed, used again, and closed when idle. Nothing is retried: that is the caller's choice.
 * Event loop only. */
#pragma once

#include "cache/decode/document.h"
#include "cache/kube/api_connection.h"

struct api_fetcher;
struct api_fetch;

struct api_fetcher_options {
    struct transfers *transfers;
    size_t most_connections;
    int64_t timeout; /* from when a request is sent */
    /* Replies are parsed on the loop, so these bound its pauses as well as memory. */
    size_t reply_limit;
    size_t parse_budget;
    bool reads_not_found; /* these two are as in struct api_request */
    bool yields_to_watches;
};

/* All borrowed for the call. */
struct api_fetch_result {
    struct api_reply reply;
    size_t size;                     /* of the body */
    const struct document *document; /* NULL unless the body was read, and was JSON */
    struct problem *problem;         /* why there is no document */
};

struct api_fetch_order {
    const struct buffer *path; /* copied */
    enum api_accept accept;
    int64_t delay; /* before it joins the queue */
    /* Called once, and never from inside a function of this header. The fetch is gone by then. It may call
     * any of these functions. */
    void (*on_done)(void *context, const struct api_fetch_result *result);
    void *context;
};

/* It sends nothing until it has an endpoint. NULL when memory has run out. */
MUST_CHECK struct api_fetcher *api_fetcher_create(const struct api_fetcher_options *options);

/* Holds the endpoint. If it differs from the last, the requests under way are sent again through it. */
void api_fetcher_use(struct api_fetcher *fetcher, struct endpoint *endpoint);

/* Cancel every fetch first. The memory is freed as the loop runs on. Takes NULL. */
void api_fetcher_stop(struct api_fetcher *fetcher);

/* The result is valid until on_done or api_fetch_cancel. NULL when memory has run out. */
MUST_CHECK struct api_fetch *api_fetch_start(struct api_fetcher *fetcher,
                                             const struct api_fetch_order *order);

/* Unless it has been sent, ends its delay and moves it to the front of the queue. */
void api_fetch_hurry(struct api_fetch *fetch);

/* Its owner hears nothing more. Takes NULL. */
void api_fetch_cancel(struct api_fetch *fetch);
