#include "server/http/tls_transport.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    MOST_PIECES_AFTER_HELD = 8
};

static ssize_t transport_read(struct tls_transport *transport, void *out, size_t size)
{
    if (transport->read_at == transport->read_end) {
        if (size >= sizeof transport->read_ahead)
            return recv(transport->socket, out, size, 0);
        ssize_t received = recv(transport->socket, transport->read_ahead, sizeof transport->read_ahead, 0);
        if (received <= 0)
            return received;
        transport->read_at = 0;
        transport->read_end = (size_t)received;
    }
    size = MIN(size, transport->read_end - transport->read_at);
    memcpy(out, transport->read_ahead + transport->read_at, size);
    transport->read_at += size;
    return (ssize_t)size;
}

static ssize_t transport_pull(gnutls_transport_ptr_t context, void *out, size_t size)
{
    struct tls_transport *transport = context;
    /* The caller can't answer a handshake message that it has not been sent. */
    if (!transport->handshake_done)
        tls_transport_flush(transport);
    ssize_t received = transport_read(transport, out, size);
    if (received > 0 && transport->handshake_done)
        transport->on_request_bytes(transport->context);
    else if (received < 0 && errno == EAGAIN)
        transport->on_would_block(transport->context);
    return received;
}

/* The connection table enforces the deadlines, so GnuTLS is always told to try reading. */
static int transport_pull_timeout(gnutls_transport_ptr_t context, unsigned milliseconds)
{
    (void)context, (void)milliseconds;
    return 1;
}

static ssize_t transport_send(const struct tls_transport *transport, const struct iovec *pieces, size_t count)
{
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    return sendmsg(transport->socket, &message, MSG_NOSIGNAL);
}

static void transport_forget_held(struct tls_transport *transport, size_t size)
{
    transport->held_size -= size;
    memmove(transport->held, transport->held + size, transport->held_size);
}

/* Sends what is held and then the pieces. Like send, it returns how much of the pieces went. */
static ssize_t transport_send_after_held(struct tls_transport *transport, const struct iovec *pieces,
                                         size_t count)
{
    size_t held_size = transport->held_size;
    struct iovec all[1 + MOST_PIECES_AFTER_HELD] = {{transport->held, held_size}};
    count = MIN(count, MOST_PIECES_AFTER_HELD);
    memcpy(all + 1, pieces, count * sizeof *pieces);
    ssize_t sent = transport_send(transport, all, 1 + count);
    if (sent < 0)
        return sent;
    transport_forget_held(transport, MIN((size_t)sent, held_size));
    if ((size_t)sent > held_size)
        return sent - (ssize_t)held_size;
    /* The send stopped short of the pieces, which means that the socket is full. */
    errno = EAGAIN;
    return -1;
}

/* Returns false, and holds nothing, if the pieces don't all fit. */
static bool transport_hold(struct tls_transport *transport, const struct iovec *pieces, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].iov_len > sizeof transport->held - size)
            return false;
        memcpy(transport->held + size, pieces[i].iov_base, pieces[i].iov_len);
        size += pieces[i].iov_len;
    }
    transport->held_size = size;
    return true;
}

static ssize_t transport_push(gnutls_transport_ptr_t context, const giovec_t *pieces, int count)
{
    struct tls_transport *transport = context;
    bool asked_to_hold = transport->hold_next;
    transport->hold_next = false;

    if (transport->held_size > 0)
        return transport_send_after_held(transport, pieces, (size_t)count);
    if (!asked_to_hold)
        return transport_send(transport, pieces, (size_t)count);
    if (!transport_hold(transport, pieces, (size_t)count))
        return transport_send(transport, pieces, (size_t)count);
    if (transport->handshake_done)
        transport->on_held(transport->context);
    return (ssize_t)transport->held_size;
}

void tls_transport_flush(struct tls_transport *transport)
{
    if (transport->held_size == 0)
        return;
    ssize_t sent = transport_send(transport, &(struct iovec){transport->held, transport->held_size}, 1);
    /* A broken socket needs nothing from us: libmicrohttpd finds it broken too, and closes it. */
    if (sent > 0)
        transport_forget_held(transport, (size_t)sent);
}

/* The client's Finished message is the last that a server waits for, in TLS 1.2 and 1.3 alike. */
static int transport_on_finished(gnutls_session_t session, unsigned type, unsigned when, unsigned incoming,
                                 const gnutls_datum_t *message)
{
    (void)type, (void)when, (void)message;
    struct tls_transport *transport = gnutls_transport_get_ptr(session);
    if (incoming)
        transport->handshake_done = true;
    return 0;
}

void tls_transport_attach(struct tls_transport *transport, gnutls_session_t session)
{
    transport->hold_next = true;
    gnutls_transport_set_ptr(session, transport);
    gnutls_transport_set_pull_function(session, transport_pull);
    gnutls_transport_set_pull_timeout_function(session, transport_pull_timeout);
    gnutls_transport_set_vec_push_function(session, transport_push);
    gnutls_handshake_set_hook_function(session, GNUTLS_HANDSHAKE_FINISHED, GNUTLS_HOOK_POST,
                                       transport_on_finished);
}
