/* One connection, from accept to close, and the request in progress on it. Its worker's thread only. */
#pragma once

#include "server/http/wire.h"
#include "server/http/worker.h"

enum phase {
    PHASE_HEAD,
    PHASE_BODY,
    PHASE_ERRAND,
    PHASE_REPLIED,
};

struct connection {
    struct worker *worker;
    struct MHD_Connection *mhd; /* NULL while lingering */
    struct seat seat;
    struct address_text peer;
    struct caller caller;
    struct identity seated_as; /* the first that it proved, for the roster */

    gnutls_session_t session; /* NULL on plain HTTP */
    struct version *serving_pair;
    struct wire wire;
    bool handshaking;
    bool starved;
    bool parked;
    bool heard;  /* from, since the handshake */
    bool linger; /* the caller may still be sending, and must get to read our refusal */
    uv_poll_t *poll;

    enum phase phase;
    struct exchange exchange;
    struct envelope envelope;
    struct errand errand;
    bool has_errand;
    size_t received;
    size_t charged;
    atomic_size_t *account; /* the listener's count of large reviews, or of large listings */

    struct connection *prev, *next;
    struct connection *next_starved;
};

/* Brings connection->caller up to date. */
void connection_identify(struct connection *connection);

/* Starts the clock on a request, unless it is running. */
void connection_heard(struct connection *connection);

/* Now and then: holds requests to their deadline where libmicrohttpd would let them slip it. */
void connections_tick(struct worker *worker);

/* After each run of the daemon: parks the handshakes that wait for bytes, and seats those that have ended. */
void connections_settle(struct worker *worker);

/* Before the daemon stops. */
void connections_let_go(struct worker *worker);

/* libmicrohttpd's callbacks. The last three are in request.c. */
void connection_notify(void *worker, struct MHD_Connection *mhd, void **context,
                       enum MHD_ConnectionNotificationCode code);
void *request_begin(void *unused, const char *uri, struct MHD_Connection *mhd);
enum MHD_Result request_handle(void *unused, struct MHD_Connection *mhd, const char *path, const char *method,
                               const char *version, const char *upload, size_t *upload_size, void **context);
void request_end(void *unused, struct MHD_Connection *mhd, void **context,
                 enum MHD_RequestTerminationCode code);
