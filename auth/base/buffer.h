/* Memory that grows up to a fixed limit. It may hold secrets, so it is wiped whenever it moves or is freed.
 * The first failure sticks and later appends do nothing, so check buffer_ok once, before use.
 * A buffer has no lock. Its owner frees it with buffer_free. */
#pragma once

#include "auth/base/span.h"

enum buffer_fault {
    BUFFER_OK,
    BUFFER_FULL, /* an append would have passed the limit */
    BUFFER_NO_MEMORY,
};

struct buffer {
    char *data; /* NULL until the first append */
    size_t size;
    size_t capacity;
    size_t limit;
    enum buffer_fault fault;
};

struct buffer buffer_with_limit(size_t limit);
MUST_CHECK bool buffer_ok(const struct buffer *buffer);

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_span(struct buffer *buffer, struct span span);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds size bytes for the caller to fill. Returns them, or NULL on failure. */
MUST_CHECK void *buffer_extend(struct buffer *buffer, size_t size);

/* Wipes and drops all but the first size bytes. */
void buffer_truncate(struct buffer *buffer, size_t size);

/* Both are borrowed until the next change. The text ends with NUL. */
struct span buffer_span(const struct buffer *buffer);
const char *buffer_text(const struct buffer *buffer);

/* Leaves the buffer empty and usable, with its limit and no fault. */
void buffer_free(struct buffer *buffer);
