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

/* Not realloc, which would leave the old bytes behind unwiped. */
static bool grow(struct buffer *buffer, size_t needed)
{
    size_t capacity = buffer->data ? buffer->capacity * 2 : FIRST_CAPACITY;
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
    if ((!buffer->data || start + size > buffer->capacity) && !grow(buffer, start + size)) {
        buffer->fault = BUFFER_NO_MEMORY;
        return NULL;
    }
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return buffer->data + start;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    void *room = size > 0 ? buffer_extend(buffer, size) : NULL;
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
    /* An error is -1, which no buffer has room for. */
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
    OPENSSL_cleanse(buffer->data + size, buffer->size - size);
    buffer->size = size;
}

struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){buffer_text(buffer), buffer->size};
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_free(struct buffer *buffer)
{
    wipe_and_free(buffer);
    *buffer = buffer_with_limit(buffer->limit);
}
