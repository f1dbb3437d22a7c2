/* A resourceVersion: the point in a cluster's history that a list or an event belongs to. */
#pragma once

#include "cache/decode/secret_object.h"

struct buffer resource_version_empty(void);

/* Replaces *out with the object's metadata.resourceVersion, which must be there. */
MUST_CHECK bool resource_version_read(const json_t *object, struct buffer *out, struct problem *problem);

/* Replaces *to with *from, and leaves *from empty. */
void resource_version_move(struct buffer *to, struct buffer *from);
