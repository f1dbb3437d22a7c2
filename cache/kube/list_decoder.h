/* Reads a list of Secrets, page by page, into a handler's batch. It knows no network. */
#pragma once

#include "cache/kube/secret_handler.h"

#define LIST_PAGE_LIMIT (32 * MIB)
#define LIST_FULL_PAGE 500U

/* One thread at a time uses it. */
struct list_decoder {
    const struct secret_handler *handler;
    void *context;
    void *batch;             /* NULL until the first page is asked for */
    struct buffer page;      /* the caller appends the reply's body here */
    struct buffer version;   /* of the list, once its first page is read */
    struct buffer next_page; /* the continue token; empty after the last page */
    bool page_too_large;     /* after a failure: a page of fewer items might fit */
};

struct list_decoder list_decoder_for(const struct secret_handler *handler, void *context);

/* Drops whatever is under way. The decoder is then ready for another list. */
void list_decoder_reset(struct list_decoder *list);

/* For each page, in this order. The first and last are for the event loop, and the second for any thread.
 * The query has no resourceVersion, so the list is consistent and can't go back in time. */
MUST_CHECK bool list_decoder_append_query(struct list_decoder *list, unsigned page_size, struct buffer *url);
MUST_CHECK bool list_decoder_read_page(struct list_decoder *list, size_t parse_budget,
                                       struct problem *problem);
MUST_CHECK bool list_decoder_apply_page(struct list_decoder *list, struct problem *problem);

/* After a page has been applied: whether it was the last, which put the list in force. */
bool list_decoder_is_complete(const struct list_decoder *list);

/* The memory that the list holds so far. Event loop only. */
size_t list_decoder_bytes(const struct list_decoder *list);
