/* Remembers where a document gives a key twice in one mapping. The tree itself keeps only the last value, as
 * kubectl does, so each reader must decide which repeats it can ignore. */
#pragma once

#include "cache/decode/tree.h"

/* These two are for the parser, inside the document's arena. They return false when it has no room. */
MUST_CHECK bool repeated_keys_add(struct document *document, const json_t *mapping, const char *key,
                                  unsigned line);
MUST_CHECK bool repeated_keys_inherit(struct document *document, const json_t *parent, const json_t *child);

/* False, with the key and its line, if any key is repeated at any depth within the value. */
MUST_CHECK bool repeated_keys_check_all(const struct document *document, const json_t *value,
                                        struct problem *problem);

/* The same for one key of the mapping itself. */
MUST_CHECK bool repeated_keys_check_one(const struct document *document, const json_t *mapping,
                                        const char *key, struct problem *problem);
