#include "server/log/stream.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CAPACITY (4 * MIB)
enum {
    GATHER_MICROS = 5000 /* between writes, so that a busy server wakes this thread once for many lines */
};

static uint64_t count_lines(struct span text)
{
    uint64_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

/* Whole lines, within what a pipe takes at once, so that two streams on one pipe never mix. */
static size_t next_write_size(struct span text)
{
    const char *last = text.size > PIPE_BUF ? memrchr(text.data, '\n', PIPE_BUF) : NULL;
    return last ? (size_t)(last - text.data) + 1 : text.size;
}

static void write_out(struct stream *stream, struct span text)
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

/* Waits for lines. Empty once the stream has stopped and all are written. */
static struct span take_lines(struct stream *stream)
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

static void *run(void *stream)
{
    for (struct span lines; (lines = take_lines(stream)).size > 0; (void)usleep(GATHER_MICROS))
        write_out(stream, lines);
    return NULL;
}

static void free_buffers(struct stream *stream)
{
    free(stream->filling);
    free(stream->writing);
    stream->filling = stream->writing = NULL;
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
    if (stream->filling && stream->writing && pthread_create(&stream->thread, NULL, run, stream) == 0)
        return true;
    stream->running = false;
    free_buffers(stream);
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
    if (was_running && pthread_timedjoin_np(stream->thread, NULL, deadline) == 0)
        free_buffers(stream);
}
