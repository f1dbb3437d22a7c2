/* What the files of this folder share. Everyone else uses document.h. */
#pragma once

#include "cache/decode/document.h"

/* Clears *is_json where the first value is not JSON, so that nothing has been visited. */
MUST_CHECK bool json_each(struct span text, size_t budget, document_visitor *visit, void *context,
                          bool *is_json, struct problem *problem);
MUST_CHECK bool yaml_each(struct span text, size_t budget, document_visitor *visit, void *context,
                          struct problem *problem);

/* What an unquoted YAML scalar means to kubectl. Numbers come back as 0: no caller needs their value. */
MUST_CHECK json_t *yaml_plain_scalar(struct span text);

/* Says why the document's arena refused an allocation, and returns false. */
bool document_out_of_room(const struct document *document, struct problem *problem);
