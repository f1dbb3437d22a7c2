/* GET requests to one API server, one at a time, over a connection that nobody else can use. libcurl before
 * 8.21 would lend a pooled connection to any handle with the same certificate, whatever its key.
 *
 * The body collects in the caller's buffer, and the caller is told afterwards, outside libcurl. Only so much
 * is read before the caller asks for more, so a server that never stops sending can't hold the loop.
 * Event loop only. */
#pragma once

#include "cache/kube/endpoint.h"
#include "cache/kube/transfers.h"

#define HTTP_NOT_FOUND 404
#define HTTP_TOO_MANY_REQUESTS 429

struct api_connection;

enum api_accept {
    ACCEPT_OBJECTS,
    ACCEPT_METADATA, /* for a watch, or one object */
    ACCEPT_METADATA_LIST,
};

struct api_request {
    const struct buffer *path; /* follows the endpoint's own URL */
    enum api_accept accept;
    int64_t timeout;
    /* Fail rather than connect anew. libcurl would otherwise resend the request in silence, to a server that
     * may have been restored to an older state meanwhile. */
    bool same_connection;
    bool reads_not_found;   /* a 404 is read as a 200 is, for the caller to judge */
    bool yields_to_watches; /* fail rather than take one of the last connections that the limit allows */
    /* Gets the body of a 200 reply. Any other body is thrown away. Borrowed until the request ends. */
    struct buffer *body;
};

struct api_reply {
    long status;    /* zero until the headers are whole */
    bool connected; /* the handshake is over */
    bool ended;
    bool connection_open; /* once ended */
    int64_t retry_after;  /* zero where the server gave none; a minute at most */
};

/* The endpoint must outlive the connection. NULL when memory has run out. */
MUST_CHECK struct api_connection *api_connection_open(struct transfers *transfers,
                                                      const struct endpoint *endpoint);

/* Takes NULL. A request under way ends with no further call. */
void api_connection_close(struct api_connection *connection);

/* on_progress is called after the handshake, when the status is known, when bytes have come, and at the end.
 * It may close the connection. This and the next three take NULL, so that the check on a request covers the
 * opening too. */
void api_connection_set_reader(struct api_connection *connection, void (*on_progress)(void *context),
                               void *context);

/* Fails only when memory or descriptors have run out. */
MUST_CHECK bool api_connection_get(struct api_connection *connection, const struct api_request *request,
                                   struct problem *problem);

/* Of the request under way, or else the last. */
struct api_reply api_connection_reply(const struct api_connection *connection);

/* Whether a connection that a cluster can do without may be opened, with some left for those that have none.
 */
bool api_connection_can_be_spared(const struct transfers *transfers);

/* Has on_progress called again soon, after other connections have had their turns. It takes the connection.
 */
void api_connection_call_again(void *context);

/* Adds nothing to the body until the next api_connection_continue. */
void api_connection_stop_reading(struct api_connection *connection);

/* Whether bytes have come that are not in the body yet. */
bool api_connection_has_backlog(const struct api_connection *connection);

/* Whether the request has yet to reach the server's port. */
bool api_connection_is_connecting(const struct api_connection *connection);

enum api_progress {
    API_FAILED,    /* with a problem */
    API_THROTTLED, /* with a problem; the connection is open, and ready for another request */
    API_PENDING,
    API_DONE,
};

/* Call from on_progress, having dealt with the bytes so far. While the reply is pending, more are then read.
 */
MUST_CHECK enum api_progress api_connection_continue(struct api_connection *connection,
                                                     struct problem *problem);

/* A buffer for a request's path, which starts with this text. The caller frees it. */
struct buffer api_path_of(const char *text);

/* Whether this refusal is one that only a person can mend. */
bool api_status_is_lasting(long status);

/* What a status other than 200 means, and what to do about it. Returns false. The server's own message is
 * never repeated, since it could hold anything. Any thread may call it. */
bool api_status_problem(long status, struct problem *problem);
