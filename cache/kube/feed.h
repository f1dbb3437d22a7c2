/* Reads an API server's list pages and watch events, and hands their Secrets to a sink. It knows no network.
 */
#pragma once

#include "cache/decode/secret_object.h"
#include "cache/fingerprint.h"

#define FEED_PAGE_LIMIT (32 * MIB)
#define FEED_EVENT_LIMIT (16 * MIB)

/* A false result breaks the feed, which then starts again with a list. */
struct sink {
    /* Forgets a list that was never finished. */
    void (*list_reset)(void *context);
    bool (*list_item)(void *context, const struct secret_object *object, struct problem *problem);
    bool (*list_finish)(void *context, struct problem *problem);
    /* The objects of these two have a name. */
    bool (*update)(void *context, const struct secret_object *object, struct problem *problem);
    void (*remove)(void *context, const struct secret_object *object);
    /* Optional: called in place of a list whose items are, byte for byte, those that the sink already has. */
    void (*list_unchanged)(void *context);
};

struct feed {
    const struct sink *sink;
    void *context;
    struct buffer pending;   /* a page so far, or the start of an event */
    struct buffer version;   /* to watch from */
    struct buffer next_page; /* empty unless a list is under way */
    bool page_too_large;     /* a shorter page might fit */
    bool holds_items;        /* the sink has just one page's items, and no event has come since */
    struct fingerprint items;
};

struct feed feed_for(const struct sink *sink, void *context);

/* Drops whatever is under way, and frees the feed's memory. It stays usable. */
void feed_reset(struct feed *feed);

/* A page arrives in pieces, then ends. The list is in force once a page ends with no next_page. */
MUST_CHECK bool feed_page_bytes(struct feed *feed, struct span bytes, struct problem *problem);
MUST_CHECK bool feed_page_end(struct feed *feed, struct problem *problem);

/* A watch's bytes, split anywhere. Adds the number of whole events to *events. */
MUST_CHECK bool feed_watch_bytes(struct feed *feed, struct span bytes, size_t *events,
                                 struct problem *problem);
MUST_CHECK bool feed_watch_end(struct feed *feed, struct problem *problem);

/* What an HTTP status other than 200 means, and what to do about it. Returns false.
 * The server's own message is never repeated, since it could hold anything. */
bool feed_refusal(long status, struct problem *problem);
