/* One connection, from accept to close, and the set of those that one worker serves. Only that worker's
 * thread may call these. The set frees its connections. */
#pragma once

#include "server/http/port.h"
#include "server/http/tls_transport.h"

enum request_phase {
    REQUEST_READING_HEAD,
    REQUEST_READING_BODY,
    REQUEST_SUSPENDED,
    REQUEST_REPLIED,
};

/* The request in progress on a connection. request.c drives it. */
struct request {
    enum request_phase phase;
    struct exchange exchange;
    size_t body_received;
    struct charge chunked_upload; /* until its body has ended */
    struct charge memory;         /* for its body, and then for its reply */
    struct charge slow_slot;
    bool in_slow_queue;
    struct slow_job slow_job;
};

struct connection {
    struct connection_set *set;
    struct MHD_Connection *mhd; /* NULL while it lingers, after libmicrohttpd has closed it */
    struct connection_entry entry;
    struct suspension suspension; /* of a request */
    struct address_text peer;
    struct address_text peer_host;
    struct caller caller;
    struct identity first_identity; /* the limits count it as this, even if the certificate is later denied */
    uv_poll_t *poll;                /* while it lingers, or its handshake is suspended */
    bool linger_on_close;           /* the caller may still be sending, and must get to read our refusal */

    gnutls_session_t session; /* NULL on plain HTTP */
    struct version *serving_pair;
    struct tls_transport transport;
    bool handshaking; /* until the caller has been identified */
    bool received_request_bytes;
    uint64_t held_in_run; /* when the transport last held a record back */

    struct request request;
    void *request_state; /* the service's: see struct exchange */
    void *connection_state;

    struct connection *prev, *next;
    bool is_pending;
    struct connection *prev_pending, *next_pending;
    struct connection *next_deferred;
};

/* To start one, zero it and set the first six. */
struct connection_set {
    struct port *port;
    uv_loop_t *loop;
    uv_async_t *wakeup;                 /* makes the worker run its daemon, from any thread */
    void (*schedule_run)(void *worker); /* the same, from its own thread and with no system call */
    void *worker;
    struct deferrals *deferrals; /* the worker's */
    struct connection *all;
    struct connection *pending; /* those that connection_set_after_run must look at */
    uint64_t runs;              /* of the daemon, so far */
    uint64_t request_steps;     /* calls of request_on_progress, so far */
    size_t chunked_uploads;     /* under way */
    struct recent_chains recent_chains;
};

/* For MHD_OPTION_NOTIFY_CONNECTION, with the set as its first argument. */
void connection_on_open_or_close(void *set, struct MHD_Connection *mhd, void **context,
                                 enum MHD_ConnectionNotificationCode code);

/* Brings connection->caller up to date. Call once the handshake is done, and before each request. */
void connection_identify(struct connection *connection);

/* Whose share the connection and its requests count against. Borrowed from the connection. */
const char *connection_share_name(const struct connection *connection);

/* Starts the clock on a request's deadline, unless it is already running. */
void connection_mark_busy(struct connection *connection);

/* Call after each run of the daemon. It does what can't be done from inside GnuTLS's callbacks, and returns
 * true if the daemon must run again without waiting for a socket. */
MUST_CHECK bool connection_set_after_run(struct connection_set *set);

/* Call a few times a second. */
void connection_set_tick(struct connection_set *set);

/* Call before stopping the daemon, which then closes all the connections that remain. */
void connection_set_prepare_stop(struct connection_set *set);
