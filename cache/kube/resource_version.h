/* A resourceVersion: the point in a cluster's history that a list or an event belongs to. */
#pragma once

#include "cache/decode/secret_object.h"

struct buffer resource_version_empty(void);

/* Replaces *out with the object's metadata.resourceVersion, which must be there. */
MUST_CHECK bool resource_version_read(const json_t *object, struct buffer *out, struct problem *problem);

/* Replaces *to with *from, and leaves *from empty. */
void resource_version_move(struct buffer *to, struct buffer *from);

/* Kubernetes promises from 1.35 that versions are numbers which can be compared, and has always made them so.
 * Where either is anything else, or is empty, only an exact match counts, and all else is false. */
bool resource_version_is_older(const struct buffer *version, const struct buffer *other);
bool resource_version_has_reached(const struct buffer *version, const struct buffer *target);
