/* Cuts a watch's bytes into events, and reads each into a handler's batch. It knows no network. */
#pragma once

#include "cache/kube/secret_handler.h"

#define WATCH_EVENT_LIMIT (16 * MIB)

enum watch_event_type {
    WATCH_EVENT_NONE,
    WATCH_EVENT_BOOKMARK,
    WATCH_EVENT_CHANGE, /* ADDED, MODIFIED or DELETED */
};

/* One thread at a time uses it. */
struct watch_decoder {
    const struct secret_handler *handler;
    void *context;
    struct buffer received; /* the caller appends the reply's body here, split anywhere */
    size_t line_start;      /* the bytes before this have been dealt with */
    size_t line_end;        /* no newline comes between line_start and this */

    /* The event in hand. */
    void *batch;
    enum watch_event_type type;
    struct buffer version;
    long error_status; /* the code of an ERROR event, after a failure; else zero */
};

struct watch_decoder watch_decoder_for(const struct secret_handler *handler, void *context);

/* Drops whatever is under way. The decoder is then ready for another watch. */
void watch_decoder_reset(struct watch_decoder *watch);

/* For each event, in this order. The first and last are for the event loop, and the second for any thread.
 * watch_decoder_next sets *size to that of the next whole event, or to zero where none has come yet. */
MUST_CHECK bool watch_decoder_next(struct watch_decoder *watch, size_t *size, struct problem *problem);
MUST_CHECK bool watch_decoder_read_event(struct watch_decoder *watch, size_t parse_budget,
                                         struct problem *problem);
MUST_CHECK bool watch_decoder_apply_event(struct watch_decoder *watch, struct problem *problem);

/* When the watch has ended, and watch_decoder_next finds no more. */
MUST_CHECK bool watch_decoder_check_end(const struct watch_decoder *watch, struct problem *problem);
