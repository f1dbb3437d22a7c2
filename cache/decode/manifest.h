/* Finds the bootstrap-token Secrets in a manifest, among whatever else it holds. */
#pragma once

#include "cache/decode/secret_object.h"

#define MANIFEST_LIMIT (64 * MIB)

/* The object is valid only during the call. To end the walk, set the problem and return false. */
typedef bool secret_visitor(void *context, const struct secret_object *object, struct problem *problem);

/* Visits each Secret that looks like a token, in the order of the text. Any thread may call it. */
MUST_CHECK bool manifest_each_token(struct span text, secret_visitor *visit, void *context,
                                    struct problem *problem);
