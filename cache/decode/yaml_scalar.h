/* Gives a type to an unquoted YAML scalar. Any thread may call this. */
#pragma once

#include "auth/base/span.h"

#include <jansson.h>

/* A new reference to what the text means to kubectl, or NULL if an allocation fails.
 * Every number comes back as 0, because no caller needs its value. */
MUST_CHECK json_t *yaml_plain_scalar(struct span text);
