/* A port, served by a pool of threads. Call these from one thread, but for the two that say otherwise. */
#pragma once

#include "server/http/address.h"
#include "server/http/errands.h"
#include "server/http/roster.h"

struct listener_options {
    union address address;
    struct tls *tls; /* NULL for plain HTTP, where every caller is an operator */
    struct service service;
    struct roster_limits limits;
    unsigned threads;
};

struct listener {
    struct listener_options options; /* the address has its real port */
    int socket;
    struct roster roster; /* any thread */
    struct errands errands;
    atomic_size_t large_review_bytes;
    atomic_size_t large_listing_bytes;
    atomic_bool leaving; /* any thread: each reply now closes its connection, so that callers move off */
    struct worker *workers;
    unsigned worker_count;
};

/* Stop the listener, whatever the result. */
MUST_CHECK bool listener_start(struct listener *listener, const struct listener_options *options,
                               struct problem *problem);

/* Takes no new connection. Open ones go on. */
void listener_quiesce(struct listener *listener);

/* Closes every connection. It takes a zeroed listener too. */
void listener_stop(struct listener *listener);
