#include "server/http/connection.h"

#include "cache/clock.h"
#include "server/tls/serving_pair.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define HANDSHAKE_LIMIT (16 * KIB)
#define DISCARD_AT_ONCE (256 * KIB)
#define KERNEL_TICK (50 * MILLISECOND) /* well above any kernel's */

static struct roster *roster_of(const struct connection *connection)
{
    return &connection->worker->listener->roster;
}

void connection_identify(struct connection *connection)
{
    connection->handshaking = false;
    if (connection->session)
        caller_refresh(&connection->caller, connection->worker->listener->options.tls, connection->session,
                       clock_wall());
    if (connection->seated_as.role == ROLE_NONE && connection->caller.identity.role != ROLE_NONE) {
        connection->seated_as = connection->caller.identity;
        roster_recognize(roster_of(connection), &connection->seat, connection->seated_as.uri,
                         clock_monotonic());
    }
}

void connection_heard(struct connection *connection)
{
    connection->heard = true;
    if (seat_is_idle(&connection->seat))
        seat_set_busy(&connection->seat, clock_monotonic());
}

/* libmicrohttpd says nothing of a request until its first line is whole, and plain HTTP has no wire to tell
 * us. The kernel knows when bytes last came. */
static bool spoke_while_idle(const struct connection *connection, int64_t now)
{
    int64_t idle_for = now + connection->seat.since;
    struct tcp_info info;
    socklen_t size = sizeof info;
    return seat_is_idle(&connection->seat) && idle_for > KERNEL_TICK &&
           getsockopt(connection->seat.socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_last_data_recv * MILLISECOND + KERNEL_TICK < idle_for;
}

/* libmicrohttpd 0.9.75 stops reading where a chunk's size line fills its buffer, and spins. It then misses
 * the roster's shutdown of the socket, but still heeds its own timeout. */
static void end_if_overdue(const struct connection *connection, int64_t now)
{
    if (connection->mhd && !seat_is_idle(&connection->seat) &&
        now - connection->seat.since > ROSTER_REQUEST_TIME + SECOND)
        (void)MHD_set_connection_option(connection->mhd, MHD_CONNECTION_OPTION_TIMEOUT, 1U);
}

void connections_tick(struct worker *worker)
{
    int64_t now = clock_monotonic();
    for (struct connection *connection = worker->connections; connection; connection = connection->next) {
        if (!connection->session && spoke_while_idle(connection, now))
            connection_heard(connection);
        end_if_overdue(connection, now);
    }
}

static void free_poll(uv_handle_t *poll)
{
    free(poll);
}

static void stop_polling(struct connection *connection)
{
    if (connection->poll)
        uv_close((uv_handle_t *)connection->poll, free_poll);
    connection->poll = NULL;
}

static bool start_polling(struct connection *connection, uv_poll_cb on_readable)
{
    uv_poll_t *poll = malloc(sizeof *poll);
    if (!poll || uv_poll_init_socket(&connection->worker->loop, poll, connection->seat.socket) != 0) {
        free(poll);
        return false;
    }
    poll->data = connection;
    connection->poll = poll;
    return uv_poll_start(poll, UV_READABLE, on_readable) == 0;
}

static void unpark(struct connection *connection)
{
    stop_polling(connection);
    connection->parked = false;
    MHD_resume_connection(connection->mhd);
    worker_nudge(connection->worker);
}

static void on_parked_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    unpark(poll->data);
}

/* libmicrohttpd retries a waiting handshake on every run, so it must not see one until bytes have come. */
static void park(struct connection *connection)
{
    connection->parked = start_polling(connection, on_parked_readable);
    if (connection->parked)
        MHD_suspend_connection(connection->mhd);
    else
        (void)shutdown(connection->seat.socket, SHUT_RDWR);
}

void connections_settle(struct worker *worker)
{
    while (worker->starved) {
        struct connection *connection = worker->starved;
        worker->starved = connection->next_starved;
        connection->starved = false;
        if (!connection->wire.handshake_over) {
            park(connection);
        } else if (connection->handshaking) {
            /* We send nothing after the handshake, and a caller's request may be waiting for its ACK. */
            (void)setsockopt(connection->seat.socket, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
            /* Go dials spare connections in a burst, and keeps them without sending anything. */
            connection_identify(connection);
            if (connection->caller.identity.role != ROLE_NONE && !connection->heard)
                seat_set_idle(&connection->seat, clock_monotonic());
        }
    }
}

static void on_bytes(void *connection)
{
    connection_heard(connection);
}

static void on_starved(void *context)
{
    struct connection *connection = context;
    if (connection->handshaking && !connection->starved) {
        connection->starved = true;
        LL_PREPEND2(connection->worker->starved, connection, next_starved);
    }
}

static bool start_tls(struct connection *connection, struct tls *tls)
{
    gnutls_session_t session =
        MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    connection->session = session;
    connection->handshaking = true;
    connection->serving_pair = setting_hold(&tls->serving_pair);
    connection->wire.socket = connection->seat.socket;
    connection->wire.on_bytes = on_bytes;
    connection->wire.on_starved = on_starved;
    connection->wire.context = connection;
    wire_attach(&connection->wire, session);
    /* Asked for, not required: probes have none, and a Status can say more than a TLS alert. */
    gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
    gnutls_handshake_set_max_packet_length(session, HANDSHAKE_LIMIT);
    const struct serving_pair *pair = version_value(connection->serving_pair);
    return gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, pair->credentials) == GNUTLS_E_SUCCESS;
}

static struct connection *open_connection(struct worker *worker, struct MHD_Connection *mhd)
{
    int socket = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct tls *tls = worker->listener->options.tls;
    struct connection *connection = calloc(1, sizeof *connection);
    if (connection) {
        connection->worker = worker;
        connection->mhd = mhd;
        connection->peer =
            address_format(MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
        if (!tls)
            connection->caller.identity = identity_parse(SPAN(IDENTITY_OPERATOR));
        DL_APPEND(worker->connections, connection);
        roster_enter(roster_of(connection), &connection->seat, socket, clock_monotonic());
    }
    if (!connection || (tls && !start_tls(connection, tls)))
        (void)shutdown(socket, SHUT_RDWR);
    return connection;
}

static void free_connection(struct connection *connection)
{
    stop_polling(connection);
    roster_leave(roster_of(connection), &connection->seat);
    if (!connection->mhd)
        close(connection->seat.socket);
    DL_DELETE(connection->worker->connections, connection);
    version_release(connection->serving_pair);
    OPENSSL_cleanse(&connection->envelope, sizeof connection->envelope);
    free(connection);
}

static void on_lingering_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct connection *connection = poll->data;
    ssize_t discarded = recv(connection->seat.socket, NULL, DISCARD_AT_ONCE, MSG_TRUNC);
    if (status < 0 || discarded == 0 || (discarded < 0 && errno != EAGAIN))
        free_connection(connection);
}

/* Closing with bytes unread would reset the connection, and the caller could lose our refusal. So a copy of
 * the socket stays open, and discards them, until the caller hangs up or the request's time runs out. */
static bool start_lingering(struct connection *connection)
{
    int copy = fcntl(connection->seat.socket, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return false;
    int64_t since = connection->seat.since;
    roster_leave(roster_of(connection), &connection->seat);
    roster_enter(roster_of(connection), &connection->seat, copy, llabs(since));
    connection->mhd = NULL;
    (void)shutdown(copy, SHUT_WR);
    return start_polling(connection, on_lingering_readable);
}

static void close_connection(struct connection *connection)
{
    stop_polling(connection);
    if (connection->starved)
        LL_DELETE2(connection->worker->starved, connection, next_starved);
    if (!connection->linger || !start_lingering(connection))
        free_connection(connection);
}

void connection_notify(void *worker, struct MHD_Connection *mhd, void **context,
                       enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *context = open_connection(worker, mhd);
    else if (*context)
        close_connection(*context);
}

void connections_let_go(struct worker *worker)
{
    struct connection *connection;
    struct connection *next;
    DL_FOREACH_SAFE(worker->connections, connection, next) {
        connection->linger = false;
        if (connection->parked)
            unpark(connection);
        else if (!connection->mhd)
            free_connection(connection);
    }
}
