/* Prints what servers say, as text that is fit for a terminal or as JSON. Only the main thread calls these.
 */
#pragma once

#include "auth/base/instant.h"
#include "cache/decode/tree.h"

/* A server's text, with control characters spelled out and likely secrets hidden. */
struct printable_text {
    char text[1024];
};
struct printable_text printable_value(const json_t *value);
struct printable_text printable_member(const json_t *object, const char *key);

/* The name of a cluster that a server knows. It is no secret, even where it looks like a token. */
struct printable_text printable_cluster(const json_t *object, const char *key);

/* The time in object[key], or zero where there is none. */
struct instant time_member(const json_t *object, const char *key);

/* The number in object[key], or zero where it is not a count. */
json_int_t count_member(const json_t *object, const char *key);

/* Prints the time in object[key], and how far it is from now. */
void print_time(const json_t *object, const char *key);

/* Prints the value, with jansson's flags. Returns false only when memory runs out. */
MUST_CHECK bool print_json(const json_t *value, size_t flags);
