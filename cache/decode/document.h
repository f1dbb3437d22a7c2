/* JSON or YAML as a read-only jansson tree. No problem from here quotes the input, which may be secret. */
#pragma once

#include "auth/base/problem.h"
#include "cache/decode/arena.h"

#include <jansson.h>

struct document {
    json_t *root; /* lives until document_free; never change or json_decref it */
    struct arena arena;
};

/* One JSON value off the wire, in at most budget bytes of memory. Free the document, whatever the result. */
MUST_CHECK bool document_parse_json(struct document *document, struct span text, size_t budget,
                                    struct problem *problem);
void document_free(struct document *document);

/* Visits each document of a file as people save it: YAML or JSON, with line numbers, less empty documents.
 * Each document has its own budget, and is freed when its visit returns. */
typedef bool document_visitor(void *context, const struct document *document, struct problem *problem);
MUST_CHECK bool document_each(struct span text, size_t budget, document_visitor *visit, void *context,
                              struct problem *problem);

/* The same, for a configuration file: exactly one document, a mapping. */
MUST_CHECK bool document_only(struct span text, document_visitor *visit, void *context,
                              struct problem *problem);

/* The line of object[key], or of the object where key is NULL or absent. 0 for a document off the wire. */
unsigned document_line(const struct document *document, const json_t *object, const char *key);

/* object[key], or NULL where it is absent or null, or the object is not one. */
json_t *json_member(const json_t *object, const char *key);

/* A string's bytes; empty for any other value. */
struct span json_span(const json_t *value);
struct span json_text(const json_t *object, const char *key);

/* Appends the value as JSON. */
void json_append(struct buffer *out, const json_t *value, size_t flags);
