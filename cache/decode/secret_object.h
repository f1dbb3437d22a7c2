/* A Kubernetes Secret as JSON: its kind, its values, and whether an API server would accept its form.
 * Every span is borrowed from the document. Any thread may call these. */
#pragma once

#include "auth/token.h"
#include "cache/decode/document.h"

/* A Secret within a document. Both are borrowed. */
struct secret_object {
    const struct document *document;
    const json_t *json;
    bool kind_implied; /* items of a SecretList need not state theirs */
};

/* Whether it has this kind in the core API group. Other groups reuse names such as SecretList. */
bool object_is_core(const json_t *object, const char *kind);

/* The string metadata[key], or the empty span. */
struct span object_metadata(const json_t *object, const char *key);

/* No namespace means kube-system. */
struct span secret_object_namespace(const struct secret_object *object);

/* The ID under which a lookup would find it, or zero. */
token_id secret_object_id(const struct secret_object *object);

enum secret_form {
    FORM_VALID,
    FORM_UNQUOTED, /* a value that must be a string is not one; the problem is just its key */
    FORM_INVALID,
};

/* Whether an API server could decode the parts that bootgate reads. If not, it sets the problem. */
MUST_CHECK enum secret_form secret_object_check(const struct secret_object *object, struct problem *problem);

/* Appends a value's exact bytes; stringData overrides data. The object must have passed its check. */
void secret_object_value(const struct secret_object *object, const char *key, struct buffer *out);
bool secret_object_has(const struct secret_object *object, const char *key);

/* The line of a value, or of the Secret if it has no such key. */
unsigned secret_object_line(const struct secret_object *object, const char *key);
