/* The socket beneath a GnuTLS session. Only ciphertext passes here. One thread at a time may use it.
 *
 * It tells the connection what libmicrohttpd does not: when the handshake waits for bytes, when it ends, and
 * when a request begins to arrive. It also takes two shortcuts, each of which saves a system call:
 *
 *  - GnuTLS reads a record's header and its payload apart. The transport reads ahead, and serves both.
 *  - Over TLS, libmicrohttpd 0.9.75 to 1.0 sends a reply's head and body as two records. The transport can
 *    hold the first back and send both in one write, which is one packet and one wake-up for the caller.
 *    It does the same for the two writes that answer a TLS 1.3 ClientHello. */
#pragma once

#include <gnutls/gnutls.h>
#include <stdbool.h>

struct tls_transport {
    /* The owner sets these before tls_transport_attach, and zeroes the rest. */
    int socket;
    void (*on_request_bytes)(void *context); /* bytes have come after the handshake */
    void (*on_would_block)(void *context);   /* GnuTLS wanted bytes, and none had come */
    void (*on_held)(void *context);          /* a reply was held back: see tls_transport_flush */
    void *context;

    bool handshake_done;
    bool hold_next; /* the owner sets this to have the next write wait for the one after it */
    size_t read_at;
    size_t read_end;
    size_t held_size;
    char read_ahead[2048];
    char held[512];
};

/* The transport must outlive every use of the session. */
void tls_transport_attach(struct tls_transport *transport, gnutls_session_t session);

/* Sends what is held. GnuTLS believes that those bytes have gone, so unless another record follows, nothing
 * else will send them. If the socket is full, held_size stays above zero: call again later. */
void tls_transport_flush(struct tls_transport *transport);
