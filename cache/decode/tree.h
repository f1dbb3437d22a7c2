/* A parsed document: a read-only jansson tree, and the arena that holds it. The JSON and YAML parsers both
 * build one. Any thread may call these, but only one at a time for the same document. */
#pragma once

#include "auth/base/problem.h"
#include "cache/decode/arena.h"

#include <jansson.h>

struct document {
    json_t *root;    /* lives until document_free; never change or json_decref it */
    json_t *repeats; /* see repeated_keys.h; NULL if no key is given twice */
    struct arena arena;
};

/* Borrows the document for the call. To stop the reading, it sets the problem and returns false. */
typedef bool document_visitor(void *context, const struct document *document, struct problem *problem);

/* Wipes and frees every value of the document. */
void document_free(struct document *document);

/* Says why the document's arena refused an allocation, and returns false. */
bool document_out_of_room(const struct document *document, struct problem *problem);

/* The line of object[key], or of the object where key is NULL or absent. It is 0 unless read from a file. */
unsigned document_line(const struct document *document, const json_t *object, const char *key);

/* Borrows object[key]. The result is NULL where that is absent or null, or the object is not one. */
json_t *json_member(const json_t *object, const char *key);

/* These borrow the bytes of a string, and give the empty span for any other value. */
struct span json_span(const json_t *value);
struct span json_text(const json_t *object, const char *key);

/* Appends the value as JSON. The flags are jansson's. */
void json_append(struct buffer *out, const json_t *value, size_t flags);
