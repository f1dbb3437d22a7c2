#include "server/http/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static ssize_t read_buffered(struct wire *wire, void *out, size_t size)
{
    if (wire->read_at == wire->read_end) {
        if (size >= sizeof wire->read_ahead)
            return recv(wire->socket, out, size, 0);
        ssize_t got = recv(wire->socket, wire->read_ahead, sizeof wire->read_ahead, 0);
        if (got <= 0)
            return got;
        wire->read_at = 0;
        wire->read_end = (size_t)got;
    }
    if (size > wire->read_end - wire->read_at)
        size = wire->read_end - wire->read_at;
    memcpy(out, wire->read_ahead + wire->read_at, size);
    wire->read_at += size;
    return (ssize_t)size;
}

static ssize_t pull(gnutls_transport_ptr_t context, void *out, size_t size)
{
    struct wire *wire = context;
    ssize_t got = read_buffered(wire, out, size);
    if (got > 0 && wire->handshake_over)
        wire->on_bytes(wire->context);
    else if (got < 0 && errno == EAGAIN)
        wire->on_starved(wire->context);
    return got;
}

/* The roster keeps time, so GnuTLS is told to go ahead and try. */
static int pull_timeout(gnutls_transport_ptr_t context, unsigned milliseconds)
{
    (void)context, (void)milliseconds;
    return 1;
}

static ssize_t push(gnutls_transport_ptr_t context, const giovec_t *pieces, int count)
{
    struct wire *wire = context;
    bool hold = wire->hold_next && wire->held_size == 0 && count == 1 && pieces->iov_len <= sizeof wire->held;
    wire->hold_next = false;
    if (hold) {
        memcpy(wire->held, pieces->iov_base, pieces->iov_len);
        wire->held_size = pieces->iov_len;
        return (ssize_t)wire->held_size;
    }
    if (wire->held_size == 0)
        return sendmsg(wire->socket,
                       &(struct msghdr){.msg_iov = (giovec_t *)pieces, .msg_iovlen = (size_t)count},
                       MSG_NOSIGNAL);

    struct iovec both[] = {{wire->held, wire->held_size}, pieces[0]};
    ssize_t sent = sendmsg(wire->socket, &(struct msghdr){.msg_iov = both, .msg_iovlen = 2}, MSG_NOSIGNAL);
    if (sent < 0)
        return sent;
    size_t sent_of_held = (size_t)sent < wire->held_size ? (size_t)sent : wire->held_size;
    wire->held_size -= sent_of_held;
    memmove(wire->held, wire->held + sent_of_held, wire->held_size);
    if ((size_t)sent > sent_of_held)
        return sent - (ssize_t)sent_of_held;
    errno = EAGAIN; /* a short send means that the socket is full */
    return -1;
}

static int on_finished(gnutls_session_t session, unsigned type, unsigned when, unsigned incoming,
                       const gnutls_datum_t *message)
{
    (void)type, (void)when, (void)message;
    struct wire *wire = gnutls_transport_get_ptr(session);
    wire->handshake_over = wire->handshake_over || incoming;
    return 0;
}

void wire_attach(struct wire *wire, gnutls_session_t session)
{
    gnutls_transport_set_ptr(session, wire);
    gnutls_transport_set_pull_function(session, pull);
    gnutls_transport_set_pull_timeout_function(session, pull_timeout);
    gnutls_transport_set_vec_push_function(session, push);
    gnutls_handshake_set_hook_function(session, GNUTLS_HANDSHAKE_FINISHED, GNUTLS_HOOK_POST, on_finished);
}
