#include "auth/base/buffer.h"

#include <openssl/crypto.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 255
};

struct buffer buffer_with_limit(size_t limit)
{
    return (struct buffer){.limit = limit};
}

bool buffer_ok(const struct buffer *buffer)
{
    return buffer->fault == BUFFER_OK;
}

static void wipe_and_free(struct buffer *buffer)
{
    if (buffer->data)
        OPENSSL_cleanse(buffer->data, buffer->size);
    free(buffer->data);
}

/* Makes room for this many bytes in all, and a NUL. realloc would leave the old bytes behind, unwiped. */
static bool buffer_reserve(struct buffer *buffer, size_t needed)
{
    size_t capacity = FIRST_CAPACITY;
    if (buffer->data) {
        if (needed <= buffer->capacity)
            return true;
        capacity = buffer->capacity * 2;
    }
    if (capacity < needed)
        capacity = needed;
    if (capacity > buffer->limit)
        capacity = buffer->limit;

    char *data = malloc(capacity + 1);
    if (!data)
        return false;
    if (buffer->data)
        memcpy(data, buffer->data, buffer->size);
    wipe_and_free(buffer);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
    if (!buffer_ok(buffer))
        return NULL;
    if (size > buffer->limit - buffer->size) {
        buffer->fault = BUFFER_FULL;
        return NULL;
    }
    size_t start = buffer->size;
    if (!buffer_reserve(buffer, start + size)) {
        buffer->fault = BUFFER_NO_MEMORY;
        return NULL;
    }
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return buffer->data + start;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    void *room = buffer_extend(buffer, size);
    if (room)
        memcpy(room, data, size);
}

void buffer_append_span(struct buffer *buffer, struct span span)
{
    buffer_append(buffer, span.data, span.size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append_span(buffer, span_of(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* On an error vsnprintf gives -1. That becomes a size that no buffer has room for, so the buffer fails.
     */
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = buffer_extend(buffer, size);
    if (!room)
        return;
    va_start(arguments, format);
    (void)vsnprintf(room, size + 1, format, arguments);
    va_end(arguments);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size >= buffer->size)
        return;
    /* This writes zeros, so the text still ends with NUL. */
    OPENSSL_cleanse(buffer->data + size, buffer->size - size);
    buffer->size = size;
}

struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){buffer_text(buffer), buffer->size};
}

const char *buffer_text(const struct buffer *buffer)
{
    if (!buffer->data)
        return "";
    return buffer->data;
}

void buffer_free(struct buffer *buffer)
{
    wipe_and_free(buffer);
    *buffer = buffer_with_limit(buffer->limit);
}
