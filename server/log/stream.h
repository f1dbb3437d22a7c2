/* A bounded queue of lines for a file descriptor. A thread of its own writes them, so that a slow reader
 * never delays a caller. */
#pragma once

#include "auth/base/span.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

struct stream {
    int descriptor;
    pthread_t thread;
    pthread_mutex_t lock; /* guards filling, filled and running */
    pthread_cond_t wake;
    char *filling; /* callers append here while the thread writes the other */
    char *writing;
    size_t filled;
    bool running;
    _Atomic uint64_t dropped;
};

MUST_CHECK bool stream_start(struct stream *stream, int descriptor);

/* Any thread may call this. The line ends with a newline. It is copied whole, or dropped and counted. */
void stream_write(struct stream *stream, struct span line);

/* Flushes until the deadline, on the wall clock. A thread that is stuck then is left to end with the process,
 * so a stream must have static storage. */
void stream_stop(struct stream *stream, const struct timespec *deadline);
