/* Parses YAML as kubectl does. No problem from here quotes the input. Any thread may call this. */
#pragma once

#include "cache/decode/tree.h"

/* The YAML half of document_each_with_repeats. */
MUST_CHECK bool yaml_each(struct span text, size_t budget, document_visitor *visit, void *context,
                          struct problem *problem);
