/* Parses JSON with jansson. No problem from here quotes the input. Any thread may call these. */
#pragma once

#include "cache/decode/tree.h"

/* Parses one JSON value from the network, in at most budget bytes of memory. It has no line numbers.
 * The caller calls document_free, whatever the result. */
MUST_CHECK bool document_parse_json(struct document *document, struct span text, size_t budget,
                                    struct problem *problem);

enum json_file_result {
    JSON_FILE_FAILED,   /* the problem says why */
    JSON_FILE_NOT_JSON, /* nothing was visited, and the text may be YAML */
    JSON_FILE_READ,
};

/* The JSON half of document_each: visits each value of a file that starts with a JSON object. */
MUST_CHECK enum json_file_result json_each(struct span text, size_t budget, document_visitor *visit,
                                           void *context, struct problem *problem);
