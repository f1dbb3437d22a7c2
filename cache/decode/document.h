/* Reads JSON or YAML into read-only jansson trees. This header is all that a caller needs: it brings in the
 * tree's accessors and document_parse_json. No problem from here quotes a value, which may be secret.
 * Any thread may call these. */
#pragma once

#include "cache/decode/json.h"
#include "cache/decode/tree.h"

/* Visits each document of a YAML or JSON file, except the empty ones. Values know their line numbers.
 * Each document may take budget bytes of memory, and is freed when its visit returns. */
MUST_CHECK bool document_each(struct span text, size_t budget, document_visitor *visit, void *context,
                              struct problem *problem);

/* The same, but a key given twice is left to the visitor, which must check with repeated_keys.h. */
MUST_CHECK bool document_each_with_repeats(struct span text, size_t budget, document_visitor *visit,
                                           void *context, struct problem *problem);

/* document_each for a configuration file, which must hold exactly one document, a mapping. */
MUST_CHECK bool document_only(struct span text, document_visitor *visit, void *context,
                              struct problem *problem);
