/* The one place where other people's bytes become text that is fit for a log, a reply or a terminal:
 * valid UTF-8, with control and direction characters spelled out and likely secrets hidden. */
#pragma once

#include "auth/base/span.h"

#include <stdarg.h>

enum concealment {
    CONCEAL_TOKENS,           /* the half after the dot of anything like a token: for paths and messages */
    CONCEAL_TOKENS_AND_NAMES, /* the same, public words included: for a name that no cluster has */
    CONCEAL_LONG_RUNS, /* any 16 letters and digits in a row, so base64 too: for values from a Secret */
};

/* Always ends out with NUL, and with "..." where it had to cut. size is at least 16. */
void printable_write(char *out, size_t size, struct span input, enum concealment concealment);

/* Formats like vsnprintf, and makes the result printable with CONCEAL_TOKENS. size is at most 2 KiB.
 * The arguments may point into out. */
void printable_format(char *out, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* A value to show in a message: problem_set(problem, "\"%s\" is...", excerpt_of(value).text). */
struct excerpt {
    char text[128];
};
struct excerpt excerpt_of(struct span value);

/* The same for a key, but a long camelCase word such as creationTimestamp is shown. */
struct excerpt excerpt_of_key(const char *key);
