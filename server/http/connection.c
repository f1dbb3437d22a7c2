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
#define DISCARD_AT_ONCE (64 * KIB)
/* TCP_INFO counts in the kernel's clock ticks. This is well above the length of any kernel's. */
#define TCP_INFO_PRECISION (50 * MILLISECOND)

static struct connection_table *table_of(const struct connection *connection)
{
    return &connection->set->port->connections;
}

const char *connection_share_name(const struct connection *connection)
{
    /* On plain HTTP every caller is the operator, so only their addresses tell them apart. */
    if (!connection->session || connection->first_identity.role == ROLE_NONE)
        return connection->peer_host.text;
    return connection->first_identity.uri;
}

void connection_identify(struct connection *connection)
{
    connection->handshaking = false;
    if (connection->session)
        caller_refresh(&connection->caller, connection->set->port->options.tls,
                       &connection->set->recent_chains, connection->session, clock_wall());
    if (connection->caller.identity.role == ROLE_NONE)
        return;
    if (connection->first_identity.role != ROLE_NONE)
        return;
    connection->first_identity = connection->caller.identity;
    connection_table_authenticate(table_of(connection), &connection->entry, connection_share_name(connection),
                                  clock_monotonic());
}

void connection_mark_busy(struct connection *connection)
{
    connection->received_request_bytes = true;
    if (connection_entry_is_idle(&connection->entry))
        connection_entry_set_busy(&connection->entry, clock_monotonic());
}

/* Watching the socket ourselves, while libmicrohttpd does not */

static void free_poll(uv_handle_t *poll)
{
    free(poll);
}

static void connection_stop_polling(struct connection *connection)
{
    if (connection->poll)
        uv_close((uv_handle_t *)connection->poll, free_poll);
    connection->poll = NULL;
}

static bool connection_start_polling(struct connection *connection, uv_poll_cb on_readable)
{
    uv_poll_t *poll = malloc(sizeof *poll);
    if (!poll)
        return false;
    if (uv_poll_init_socket(connection->set->loop, poll, connection->entry.socket) != 0) {
        free(poll);
        return false;
    }
    poll->data = connection;
    connection->poll = poll;
    return uv_poll_start(poll, UV_READABLE, on_readable) == 0;
}

/* The TLS handshake */

static void handshake_resume(struct connection *connection)
{
    if (!connection->poll)
        return;
    connection_stop_polling(connection);
    MHD_resume_connection(connection->mhd);
    connection->set->schedule_run(connection->set->worker);
}

static void handshake_on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    handshake_resume(poll->data);
}

/* libmicrohttpd 0.9.75 to 1.0 retries a waiting handshake without pause, so it must not see one until bytes
 * come. */
static void handshake_suspend(struct connection *connection)
{
    /* It comes here again for as long as the socket won't take a held write. */
    if (connection->poll)
        return;
    if (!connection_start_polling(connection, handshake_on_readable)) {
        connection_stop_polling(connection);
        (void)shutdown(connection->entry.socket, SHUT_RDWR);
        return;
    }
    MHD_suspend_connection(connection->mhd);
}

static void handshake_finish(struct connection *connection)
{
    /* We send nothing after the handshake, and the caller's request may be waiting for our ACK. */
    (void)setsockopt(connection->entry.socket, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    connection_identify(connection);
    /* In a burst, Go dials spare connections and keeps them unused. They get the longer, idle deadline. */
    if (connection->caller.identity.role != ROLE_NONE && !connection->received_request_bytes)
        connection_entry_set_idle(&connection->entry, clock_monotonic());
}

/* Work that the transport's callbacks put off until the daemon's run has ended */

static void pending_add(struct connection *connection)
{
    if (connection->is_pending)
        return;
    connection->is_pending = true;
    DL_APPEND2(connection->set->pending, connection, prev_pending, next_pending);
}

static void pending_remove(struct connection *connection)
{
    if (!connection->is_pending)
        return;
    connection->is_pending = false;
    DL_DELETE2(connection->set->pending, connection, prev_pending, next_pending);
}

static void connection_on_request_bytes(void *connection)
{
    connection_mark_busy(connection);
}

static void connection_on_would_block(void *context)
{
    struct connection *connection = context;
    if (connection->handshaking)
        pending_add(connection);
}

static void connection_on_held(void *context)
{
    struct connection *connection = context;
    connection->held_in_run = connection->set->runs;
    pending_add(connection);
}

bool connection_set_after_run(struct connection_set *set)
{
    bool run_again = false;
    struct connection *connection;
    struct connection *next;
    DL_FOREACH_SAFE2(set->pending, connection, next, next_pending) {
        struct tls_transport *transport = &connection->transport;
        if (!transport->handshake_done)
            handshake_suspend(connection);
        else if (connection->handshaking)
            handshake_finish(connection);

        /* A held record waits one more run for the record that should follow it, and then leaves alone. So a
         * reply can't hang if libmicrohttpd puts all of it in one record. */
        if (transport->held_size > 0 && connection->held_in_run == set->runs)
            run_again = true;
        else
            tls_transport_flush(transport);
        if (transport->held_size == 0)
            pending_remove(connection);
    }
    set->runs++;
    return run_again;
}

/* Deadlines that the connection table can't enforce alone */

/* libmicrohttpd reports nothing of a request until its first line is whole, and plain HTTP has no transport
 * to tell us sooner. So we ask the kernel when bytes last came. */
static bool received_bytes_while_idle(const struct connection *connection, int64_t now)
{
    if (!connection_entry_is_idle(&connection->entry))
        return false;
    int64_t idle_for = now - connection->entry.since;
    if (idle_for <= TCP_INFO_PRECISION)
        return false;
    struct tcp_info info;
    socklen_t size = sizeof info;
    if (getsockopt(connection->entry.socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
        return false;
    int64_t silent_for = info.tcpi_last_data_recv * MILLISECOND;
    return silent_for + TCP_INFO_PRECISION < idle_for;
}

/* libmicrohttpd before 1.0 stops reading where a chunk's size line fills its buffer. It then misses the
 * table's shutdown of the socket, but it still heeds its own timeout. */
static void time_out_if_overdue(const struct connection *connection, int64_t now)
{
    if (!connection->mhd || connection->entry.state != CONNECTION_BUSY)
        return;
    if (now - connection->entry.since > CONNECTION_BUSY_TIMEOUT + SECOND)
        (void)MHD_set_connection_option(connection->mhd, MHD_CONNECTION_OPTION_TIMEOUT, 1U);
}

void connection_set_tick(struct connection_set *set)
{
    int64_t now = clock_monotonic();
    for (struct connection *connection = set->all; connection; connection = connection->next) {
        if (!connection->session && received_bytes_while_idle(connection, now))
            connection_mark_busy(connection);
        time_out_if_overdue(connection, now);
    }
    /* A flush that found its socket full is tried again after the next run. */
    if (set->pending)
        set->schedule_run(set->worker);
}

/* Opening and closing */

static bool connection_start_tls(struct connection *connection, struct tls *tls)
{
    gnutls_session_t session =
        MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    connection->session = session;
    connection->handshaking = true;
    connection->transport = (struct tls_transport){.socket = connection->entry.socket,
                                                   .on_request_bytes = connection_on_request_bytes,
                                                   .on_would_block = connection_on_would_block,
                                                   .on_held = connection_on_held,
                                                   .context = connection};
    tls_transport_attach(&connection->transport, session);

    /* A certificate is asked for, not required: probes have none, and a Status says more than a TLS alert. */
    gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
    gnutls_handshake_set_max_packet_length(session, HANDSHAKE_LIMIT);

    connection->serving_pair = setting_hold(&tls->serving_pair);
    const struct serving_pair *pair = version_value(connection->serving_pair);
    return gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, pair->credentials) == GNUTLS_E_SUCCESS;
}

static struct connection *connection_allocate(const struct service *service)
{
    struct connection *connection = calloc(1, sizeof *connection);
    void *request_state = calloc(1, service->request_state_size);
    void *connection_state = calloc(1, service->connection_state_size);
    if (!connection || !request_state || !connection_state) {
        free(connection);
        free(request_state);
        free(connection_state);
        return NULL;
    }
    connection->request_state = request_state;
    connection->connection_state = connection_state;
    return connection;
}

/* libmicrohttpd lets us refuse no connection here, so on failure the socket is shut down beneath it. */
static struct connection *connection_open(struct connection_set *set, struct MHD_Connection *mhd)
{
    const struct port_options *options = &set->port->options;
    int socket = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct connection *connection = connection_allocate(&options->service);
    if (!connection) {
        (void)shutdown(socket, SHUT_RDWR);
        return NULL;
    }
    connection->set = set;
    connection->mhd = mhd;
    connection->suspension = (struct suspension){.mhd = mhd, .wakeup = set->wakeup};
    const struct sockaddr *peer =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    connection->peer = address_format(peer);
    connection->peer_host = address_format_host(peer);
    DL_APPEND(set->all, connection);
    connection_table_add(table_of(connection), &connection->entry, socket, connection->peer_host.text,
                         clock_monotonic());

    if (!options->tls)
        connection->caller.identity = identity_parse(SPAN(IDENTITY_OPERATOR));
    else if (!connection_start_tls(connection, options->tls))
        (void)shutdown(socket, SHUT_RDWR);
    return connection;
}

static void connection_free(struct connection *connection)
{
    const struct service *service = &connection->set->port->options.service;
    connection_stop_polling(connection);
    connection_table_remove(table_of(connection), &connection->entry);
    /* The socket is libmicrohttpd's to close, except for the copy that a lingering connection has. */
    if (!connection->mhd)
        close(connection->entry.socket);
    DL_DELETE(connection->set->all, connection);
    version_release(connection->serving_pair);
    OPENSSL_cleanse(connection->request_state, service->request_state_size);
    OPENSSL_cleanse(connection->connection_state, service->connection_state_size);
    free(connection->request_state);
    free(connection->connection_state);
    free(connection);
}

static void linger_on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct connection *connection = poll->data;
    /* With MSG_TRUNC the kernel copies nothing, but sanitizers still check the buffer. */
    char unused[DISCARD_AT_ONCE];
    ssize_t discarded = recv(connection->entry.socket, unused, sizeof unused, MSG_TRUNC);
    bool hung_up = discarded == 0;
    bool failed = status < 0 || (discarded < 0 && errno != EAGAIN);
    if (hung_up || failed)
        connection_free(connection);
}

/* Closing with bytes unread would reset the connection, and the caller could lose our refusal. So a copy of
 * the socket stays open, and discards them, until the caller hangs up or the request's time runs out. */
static bool linger_start(struct connection *connection)
{
    int copy = fcntl(connection->entry.socket, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return false;
    int64_t request_started = connection->entry.since;
    connection_table_remove(table_of(connection), &connection->entry);
    connection_table_add(table_of(connection), &connection->entry, copy, connection->peer_host.text,
                         request_started);
    connection->mhd = NULL;
    (void)shutdown(copy, SHUT_WR);
    return connection_start_polling(connection, linger_on_readable);
}

static void connection_close(struct connection *connection)
{
    connection_stop_polling(connection);
    tls_transport_flush(&connection->transport);
    pending_remove(connection);

    bool lingering = false;
    if (connection->linger_on_close)
        lingering = linger_start(connection);
    if (!lingering)
        connection_free(connection);
}

void connection_on_open_or_close(void *set, struct MHD_Connection *mhd, void **context,
                                 enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *context = connection_open(set, mhd);
    else if (*context)
        connection_close(*context);
}

void connection_set_prepare_stop(struct connection_set *set)
{
    struct connection *connection;
    struct connection *next;
    DL_FOREACH_SAFE(set->all, connection, next) {
        connection->linger_on_close = false;
        if (!connection->mhd)
            connection_free(connection);
        else if (connection->handshaking)
            handshake_resume(connection);
    }
}
