/* GET requests to one endpoint, one at a time, over a connection that nobody else can use: libcurl would
 * lend a pooled connection to any handle with the same certificate, whatever its key. Event loop only. */
#pragma once

#include "cache/kube/endpoint.h"
#include "cache/kube/transfers.h"

struct channel;

struct channel_reader {
    /* The status is 200. These two run inside libcurl: they may not start, or close, any channel. */
    void (*accepted)(void *context);
    bool (*received)(void *context, struct span bytes, struct problem *problem);
    /* fault is NULL after a whole 200 reply. This one may do anything, even close the channel. */
    void (*ended)(void *context, const struct problem *fault);
};

/* The endpoint must outlive the channel. NULL when memory has run out. */
MUST_CHECK struct channel *channel_open(struct transfers *transfers, const struct endpoint *endpoint,
                                        const struct channel_reader *reader, void *context);
void channel_close(struct channel *channel); /* takes NULL; a request under way ends unheard */

/* With same_connection, the request fails rather than connect anew. libcurl would otherwise resend it
 * in silence, to a server that may have been restored to an older state meanwhile. */
MUST_CHECK bool channel_get(struct channel *channel, const char *url, int64_t timeout, bool same_connection);

/* About the last reply. */
int64_t channel_retry_after(const struct channel *channel);
bool channel_is_connected(const struct channel *channel);
