/* A borrowed run of bytes. It may hold NUL, and is never assumed to end with one.
 * Any thread may call any function in this folder. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

struct span {
    const char *data;
    size_t size;
};

/* For string literals only. */
#define SPAN(literal) ((struct span){"" literal, sizeof(literal) - 1})

/* NULL gives the empty span. */
struct span span_of(const char *text);

/* These compare exact bytes, and not in constant time: they are not for secrets. */
bool span_equal(struct span a, struct span b);
bool span_is(struct span span, const char *text);
bool span_starts_with(struct span span, const char *prefix);
bool span_contains(struct span span, char byte);
bool span_all(struct span span, bool (*accept)(char));

/* The span without the ASCII white space at either end. */
struct span span_trim(struct span span);

/* These shorten *span and return true where it starts, or ends, with the text. */
bool span_take_prefix(struct span *span, const char *prefix);
bool span_take_suffix(struct span *span, const char *suffix);

/* Removes from *span the accepted bytes at its start, and returns them. */
struct span span_take_while(struct span *span, bool (*accept)(char));

/* Steps through separated items. The empty span has none; "a," has "a" and "". */
struct splitter {
    struct span rest;
    char separator;
    bool done;
};
struct splitter span_split(struct span span, char separator);
bool splitter_next(struct splitter *splitter, struct span *item);

/* False unless the span is one or more decimal digits, and their value is no more than `most`. */
MUST_CHECK bool span_to_number(struct span digits, uint64_t most, uint64_t *out);

/* A C string for the caller to free, or NULL when memory has run out. */
MUST_CHECK char *span_copy(struct span span);

/* ASCII classes: those of <ctype.h> follow the locale. */
static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool is_lower_or_digit(char byte)
{
    return is_digit(byte) || (byte >= 'a' && byte <= 'z');
}

static inline bool is_letter_or_digit(char byte)
{
    return is_lower_or_digit(byte) || (byte >= 'A' && byte <= 'Z');
}

static inline bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline bool is_visible_ascii(char byte)
{
    return byte > ' ' && byte <= '~';
}
