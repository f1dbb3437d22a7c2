#include "auth/base/span.h"

#include <stdlib.h>
#include <string.h>

struct span span_of(const char *text)
{
    if (!text)
        return SPAN("");
    return (struct span){text, strlen(text)};
}

bool span_equal(struct span a, struct span b)
{
    if (a.size != b.size)
        return false;
    /* An empty span may hold NULL, which memcmp and memchr must never be given. */
    if (a.size == 0)
        return true;
    return memcmp(a.data, b.data, a.size) == 0;
}

bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

bool span_starts_with(struct span span, const char *prefix)
{
    return span_take_prefix(&span, prefix);
}

bool span_contains(struct span span, char byte)
{
    if (span.size == 0)
        return false;
    return memchr(span.data, byte, span.size) != NULL;
}

bool span_all(struct span span, bool (*accept)(char))
{
    span_take_while(&span, accept);
    return span.size == 0;
}

struct span span_trim(struct span span)
{
    span_take_while(&span, is_space);
    while (span.size > 0 && is_space(span.data[span.size - 1]))
        span.size--;
    return span;
}

bool span_take_prefix(struct span *span, const char *prefix)
{
    size_t size = strlen(prefix);
    if (span->size < size)
        return false;
    if (!span_equal((struct span){span->data, size}, (struct span){prefix, size}))
        return false;
    span->data += size;
    span->size -= size;
    return true;
}

bool span_take_suffix(struct span *span, const char *suffix)
{
    size_t size = strlen(suffix);
    if (span->size < size)
        return false;
    if (memcmp(span->data + span->size - size, suffix, size) != 0)
        return false;
    span->size -= size;
    return true;
}

struct span span_take_while(struct span *span, bool (*accept)(char))
{
    struct span taken = {span->data, 0};
    while (span->size > 0 && accept(span->data[0])) {
        span->data++;
        span->size--;
        taken.size++;
    }
    return taken;
}

struct splitter span_split(struct span span, char separator)
{
    return (struct splitter){.rest = span, .separator = separator, .done = span.size == 0};
}

bool splitter_next(struct splitter *splitter, struct span *item)
{
    if (splitter->done)
        return false;
    struct span rest = splitter->rest;
    const char *separator = memchr(rest.data, splitter->separator, rest.size);
    if (!separator) {
        *item = rest;
        splitter->done = true;
        return true;
    }
    *item = (struct span){rest.data, (size_t)(separator - rest.data)};
    splitter->rest = (struct span){separator + 1, rest.size - item->size - 1};
    return true;
}

bool span_to_number(struct span digits, uint64_t most, uint64_t *out)
{
    *out = 0;
    if (digits.size == 0)
        return false;
    for (size_t i = 0; i < digits.size; i++) {
        if (!is_digit(digits.data[i]))
            return false;
        if (__builtin_mul_overflow(*out, 10, out))
            return false;
        if (__builtin_add_overflow(*out, digits.data[i] - '0', out))
            return false;
    }
    return *out <= most;
}

char *span_copy(struct span span)
{
    char *copy = calloc(1, span.size + 1);
    if (!copy)
        return NULL;
    if (span.size > 0)
        memcpy(copy, span.data, span.size);
    return copy;
}
