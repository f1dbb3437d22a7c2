/* One watch, and the probe that goes between two watches. Event loop only. */
#pragma once

#include "cache/kube/api_connection.h"
#include "cache/kube/decode_queue.h"

struct watch_request {
    struct watch_decoder decoder;
    struct decode_queue *decode_queue;
    struct decode_job *job; /* has the decoder's contents while a large event is read; else NULL */
    bool behind;            /* at the last read: more had come than this turn had time for */
    const char *collection;
    struct buffer version; /* to watch from: the list's, then each event's. Empty where a list is needed */
    uint64_t changes;      /* applied so far, by every watch */
    bool throttled;        /* by an ERROR event */
};

struct watch_request watch_request_for(const char *collection, struct decode_queue *decode_queue,
                                       const struct secret_handler *handler, void *context);

/* Drops what has been received, and keeps the version. */
void watch_request_reset(struct watch_request *watch);
size_t watch_request_bytes(const struct watch_request *watch);

/* The server is asked to end it after duration, a whole number of seconds. It fails a margin later. */
MUST_CHECK bool watch_request_send(struct watch_request *watch, struct api_connection *connection,
                                   int64_t duration, int64_t margin, struct problem *problem);

/* Call on the connection's progress. It applies events for one turn. API_DONE is a clean end. */
MUST_CHECK enum api_progress watch_request_read(struct watch_request *watch,
                                                struct api_connection *connection, struct problem *problem);

/* A probe is a consistent list of one name that can't exist. The API server must ask etcd to answer it, yet
 * it reads one key. Its reply gives the cluster's current version. */
MUST_CHECK bool probe_request_send(struct watch_request *watch, struct api_connection *connection,
                                   const char *path, int64_t timeout, struct problem *problem);
MUST_CHECK enum api_progress probe_request_read(struct watch_request *watch,
                                                struct api_connection *connection, struct buffer *version,
                                                struct problem *problem);
