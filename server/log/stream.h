/* Lines on their way to a descriptor. A thread of its own does the writing, so no caller ever waits for the
 * sink. */
#pragma once

#include "auth/base/span.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

struct stream {
    int descriptor;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    char *filling; /* callers append here while the thread writes the other */
    char *writing;
    size_t filled;
    bool running;
    _Atomic uint64_t dropped;
};

MUST_CHECK bool stream_start(struct stream *stream, int descriptor);

/* Any thread. The line ends with a newline. It is taken whole, or dropped and counted. */
void stream_write(struct stream *stream, struct span line);

/* Flushes until the deadline, on the wall clock. A thread that is stuck then is left to end with the process,
 * so a stream must have static storage. */
void stream_stop(struct stream *stream, const struct timespec *deadline);
