/* The extra groups of a token: a comma-separated list, as in auth-extra-groups. Any thread may call these. */
#pragma once

#include "auth/base/buffer.h"

#define BOOTSTRAPPERS_GROUP "system:bootstrappers"
#define GROUP_RULE \
    "a group is " BOOTSTRAPPERS_GROUP ": and then 1 to 256 of [a-z0-9:-], the last a letter or digit"

/* A valid group needs no escaping in JSON or in a quoted YAML string. */
MUST_CHECK bool group_valid(struct span group);

/* Where an item is not valid, *bad is the first such. */
MUST_CHECK bool groups_valid(struct span list, struct span *bad);

/* That item, for a list that is not valid. It points into the list. */
struct span groups_first_invalid(struct span list);

/* Appends the list sorted and without repeats. The built-in sorts BOOTSTRAPPERS_GROUP in with them, where it
 * always comes first, being a prefix of every valid group. The caller checks buffer_ok. */
void groups_normalize(struct span list, struct buffer *out);
