/* One list, from its first request to its last page. Event loop only. */
#pragma once

#include "cache/kube/api_connection.h"
#include "cache/kube/decode_queue.h"

struct list_request {
    struct list_decoder decoder;
    struct decode_queue *decode_queue;
    struct decode_job *job; /* has the decoder's contents while a large page is read; else NULL */
    const char *collection;
    int64_t page_timeout;
    unsigned page_size;
};

struct list_request list_request_for(const char *collection, int64_t page_timeout,
                                     struct decode_queue *decode_queue, const struct secret_handler *handler,
                                     void *context);
void list_request_reset(struct list_request *list);
size_t list_request_bytes(const struct list_request *list);

/* Asks for the first page, or the next. */
MUST_CHECK bool list_request_send(struct list_request *list, struct api_connection *connection,
                                  bool same_connection, struct problem *problem);

/* Call on the connection's progress. API_DONE means that a page has been read, and is ready to apply. */
MUST_CHECK enum api_progress list_request_read(struct list_request *list, struct api_connection *connection,
                                               struct problem *problem);
