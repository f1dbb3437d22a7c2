/* Who the holder of a granted token is. Neither a name nor a group holds a character that JSON would escape.
 * Any thread may call these. */
#pragma once

#include "auth/secret.h"

#define USER_NAME_PREFIX "system:bootstrap:"

struct user_name {
    char text[sizeof USER_NAME_PREFIX + TOKEN_ID_LENGTH];
};
struct user_name user_name_of(token_id id);

/* Steps through the user's groups: system:bootstrappers, and then the Secret's extra groups. That is sorted
 * order, as the built-in gives them. The groups are borrowed from the Secret. */
struct user_groups {
    bool gave_first;
    struct splitter extra;
};
struct user_groups user_groups_of(const struct secret *secret);
bool user_groups_next(struct user_groups *groups, struct span *group);
