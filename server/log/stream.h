/* A bounded queue of lines for a file descriptor. A thread of its own writes them, so that a slow reader
 * never delays a caller. */
#pragma once

#include "server/log/backlog.h"

#include <pthread.h>
#include <stdint.h>
#include <time.h>

#define STREAM_LONGEST_LINE (32 * KIB)

struct stream {
    int descriptor;
    pthread_t thread;
    pthread_mutex_t lock; /* guards all that follows */
    pthread_cond_t wake;
    struct backlog backlog;
    uint64_t in_flight; /* lines that the thread is writing */
    uint64_t unwritten; /* lines lost in the writing, whose owners are no longer known */
    bool running;
};

MUST_CHECK bool stream_start(struct stream *stream, int descriptor);

/* Any thread may call the next four. */

/* The line ends with a newline. It is copied whole, or dropped and counted against its owner. */
void stream_write(struct stream *stream, const char *owner, struct span line);

/* Counts a line that could not be made. */
void stream_count_loss(struct stream *stream, const char *owner);

/* How many lines have been lost in all. */
uint64_t stream_dropped(struct stream *stream);

struct stream_losses {
    struct name_table by_owner; /* name_counts since the last call; the caller clears it */
    uint64_t unwritten;         /* since the start */
};
MUST_CHECK struct stream_losses stream_take_losses(struct stream *stream);

/* Flushes until the deadline, on the wall clock. A thread that is stuck then is left to end with the process,
 * so a stream must have static storage. The lines that remain are counted as lost. */
void stream_stop(struct stream *stream, const struct timespec *deadline);
