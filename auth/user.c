#include "auth/user.h"

#include "auth/groups.h"

#include <string.h>

struct user_name user_name_of(token_id id)
{
    struct user_name name = {USER_NAME_PREFIX};
    memcpy(name.text + strlen(USER_NAME_PREFIX), token_id_format(id).text, TOKEN_ID_LENGTH);
    return name;
}

struct user_groups user_groups_of(const struct secret *secret)
{
    return (struct user_groups){.extra = span_split(span_of(secret->extra_groups), ',')};
}

bool user_groups_next(struct user_groups *groups, struct span *group)
{
    if (groups->gave_first)
        return splitter_next(&groups->extra, group);
    groups->gave_first = true;
    *group = SPAN(BOOTSTRAPPERS_GROUP);
    return true;
}
