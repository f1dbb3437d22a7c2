/* The socket beneath a GnuTLS session; only ciphertext passes here. It halves a review's system calls:
 * GnuTLS would read each record in two parts, and libmicrohttpd sends a reply's head and body apart. */
#pragma once

#include <gnutls/gnutls.h>
#include <stdbool.h>

struct wire {
    int socket;
    bool handshake_over;
    bool hold_next; /* set only when a second record is sure to follow at once: it carries the first out */
    void (*on_bytes)(void *context);   /* bytes have come since the handshake */
    void (*on_starved)(void *context); /* GnuTLS wanted bytes, and none had come */
    void *context;
    size_t read_at;
    size_t read_end;
    size_t held_size;
    char read_ahead[2048];
    char held[512];
};

/* Set the socket, callbacks and context first. The wire must outlive the session's use. */
void wire_attach(struct wire *wire, gnutls_session_t session);
