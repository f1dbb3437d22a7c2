#include "server/log/stream.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CAPACITY (4 * MIB)

/* The writer sleeps this long between batches, so that a busy server wakes it once for many lines. */
#define GATHER_MICROS 5000

static uint64_t count_lines(struct span text)
{
    uint64_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

/* A write of at most PIPE_BUF bytes to a pipe is atomic. Writing whole lines within that size keeps the two
 * logs from mixing when they share a pipe. */
static size_t next_write_size(struct span text)
{
    if (text.size <= PIPE_BUF)
        return text.size;
    const char *last_newline = memrchr(text.data, '\n', PIPE_BUF);
    if (!last_newline)
        return text.size;
    return (size_t)(last_newline - text.data) + 1;
}

static void stream_write_batch(struct stream *stream, struct span text)
{
    while (text.size > 0) {
        ssize_t written = write(stream->descriptor, text.data, next_write_size(text));
        if (written > 0) {
            text = (struct span){text.data + written, text.size - (size_t)written};
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = stream->descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            stream->dropped += count_lines(text);
            return;
        }
    }
}

/* Waits for lines and swaps the buffers. The result is empty once the stream has stopped and drained. */
static struct span stream_take_batch(struct stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    while (stream->running && stream->filled == 0)
        pthread_cond_wait(&stream->wake, &stream->lock);
    char *full = stream->filling;
    struct span lines = {full, stream->filled};
    stream->filling = stream->writing;
    stream->writing = full;
    stream->filled = 0;
    pthread_mutex_unlock(&stream->lock);
    return lines;
}

static void *stream_thread_main(void *stream)
{
    for (;;) {
        struct span lines = stream_take_batch(stream);
        if (lines.size == 0)
            return NULL;
        stream_write_batch(stream, lines);
        (void)usleep(GATHER_MICROS);
    }
}

static void stream_free_buffers(struct stream *stream)
{
    free(stream->filling);
    free(stream->writing);
    stream->filling = NULL;
    stream->writing = NULL;
}

bool stream_start(struct stream *stream, int descriptor)
{
    /* Pages that no line has reached cost no memory. */
    *stream = (struct stream){.descriptor = descriptor,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .wake = PTHREAD_COND_INITIALIZER,
                              .filling = malloc(CAPACITY),
                              .writing = malloc(CAPACITY),
                              .running = true};
    if (!stream->filling || !stream->writing)
        goto fail;
    if (pthread_create(&stream->thread, NULL, stream_thread_main, stream) != 0)
        goto fail;
    return true;
fail:
    stream->running = false;
    stream_free_buffers(stream);
    return false;
}

void stream_write(struct stream *stream, struct span line)
{
    pthread_mutex_lock(&stream->lock);
    bool was_empty = stream->filled == 0;
    if (stream->running && line.size <= CAPACITY - stream->filled) {
        memcpy(stream->filling + stream->filled, line.data, line.size);
        stream->filled += line.size;
    } else {
        stream->dropped++;
    }
    pthread_mutex_unlock(&stream->lock);
    if (was_empty)
        pthread_cond_signal(&stream->wake);
}

void stream_stop(struct stream *stream, const struct timespec *deadline)
{
    pthread_mutex_lock(&stream->lock);
    bool was_running = stream->running;
    stream->running = false;
    pthread_cond_signal(&stream->wake);
    pthread_mutex_unlock(&stream->lock);
    if (!was_running)
        return;
    if (pthread_timedjoin_np(stream->thread, NULL, deadline) == 0)
        stream_free_buffers(stream);
}
