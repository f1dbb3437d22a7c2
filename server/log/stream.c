#include "server/log/stream.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define CAPACITY (8 * MIB)

/* The writer sleeps this long when it has caught up, so that a busy server wakes it once for many lines. */
#define GATHER_MICROS 5000

static uint64_t count_lines(struct span text)
{
    uint64_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

/* Returns the part that could not be written. */
static struct span write_until_error(int descriptor, struct span text)
{
    while (text.size > 0) {
        ssize_t written = write(descriptor, text.data, text.size);
        if (written > 0)
            text = (struct span){text.data + written, text.size - (size_t)written};
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    return text;
}

/* A write of at most PIPE_BUF bytes to a pipe is atomic. Taking whole lines within that size keeps the two
 * logs from mixing when they share a pipe. The stream is locked. */
static struct span stream_take_batch(struct stream *stream, char space[STREAM_LONGEST_LINE])
{
    size_t size = 0;
    for (;;) {
        struct span line = backlog_peek(&stream->backlog);
        if (line.size == 0)
            break;
        if (size > 0 && size + line.size > PIPE_BUF)
            break;
        memcpy(space + size, line.data, line.size);
        size += line.size;
        stream->in_flight++;
        backlog_pop(&stream->backlog);
    }
    return (struct span){space, size};
}

/* The stream is locked, except during each write. */
static void stream_drain(struct stream *stream)
{
    char space[STREAM_LONGEST_LINE];
    while (stream->backlog.lines) {
        struct span batch = stream_take_batch(stream, space);
        pthread_mutex_unlock(&stream->lock);
        uint64_t unwritten = count_lines(write_until_error(stream->descriptor, batch));
        pthread_mutex_lock(&stream->lock);
        stream->unwritten += unwritten;
        stream->in_flight = 0;
    }
}

static void *stream_thread_main(void *context)
{
    struct stream *stream = context;
    for (;;) {
        pthread_mutex_lock(&stream->lock);
        while (stream->running && !stream->backlog.lines)
            pthread_cond_wait(&stream->wake, &stream->lock);
        stream_drain(stream);
        bool running = stream->running;
        pthread_mutex_unlock(&stream->lock);
        if (!running)
            return NULL;
        (void)usleep(GATHER_MICROS);
    }
}

bool stream_start(struct stream *stream, int descriptor)
{
    *stream = (struct stream){.descriptor = descriptor,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .wake = PTHREAD_COND_INITIALIZER,
                              .backlog.capacity = CAPACITY,
                              .running = true};
    if (pthread_create(&stream->thread, NULL, stream_thread_main, stream) == 0)
        return true;
    stream->running = false;
    return false;
}

void stream_write(struct stream *stream, const char *owner, struct span line)
{
    pthread_mutex_lock(&stream->lock);
    bool was_empty = !stream->backlog.lines;
    if (stream->running && line.size <= STREAM_LONGEST_LINE)
        backlog_add(&stream->backlog, owner, line);
    else
        backlog_count_loss(&stream->backlog, owner);
    pthread_mutex_unlock(&stream->lock);
    if (was_empty)
        pthread_cond_signal(&stream->wake);
}

void stream_count_loss(struct stream *stream, const char *owner)
{
    pthread_mutex_lock(&stream->lock);
    backlog_count_loss(&stream->backlog, owner);
    pthread_mutex_unlock(&stream->lock);
}

uint64_t stream_dropped(struct stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    uint64_t dropped = stream->backlog.dropped + stream->unwritten;
    pthread_mutex_unlock(&stream->lock);
    return dropped;
}

struct stream_losses stream_take_losses(struct stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    struct stream_losses losses = {stream->backlog.losses, stream->unwritten};
    stream->backlog.losses = (struct name_table){0};
    pthread_mutex_unlock(&stream->lock);
    return losses;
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
        return;
    pthread_mutex_lock(&stream->lock);
    backlog_drop_all(&stream->backlog);
    stream->unwritten += stream->in_flight;
    pthread_mutex_unlock(&stream->lock);
}
