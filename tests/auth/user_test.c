#include "auth/user.h"

#include "support/sample.h"
#include "support/suite.h"

static const char *joined_groups(const char *extra)
{
    struct user_groups groups = user_groups_of(&(struct secret){.extra_groups = extra});
    const char *joined = "";
    for (struct span group; user_groups_next(&groups, &group);)
        joined = text_of("%s<%.*s>", joined, (int)group.size, group.data);
    return joined;
}

TEST(a_user_is_named_by_its_tokens_id)
{
    EXPECT_TEXT(user_name_of(id_of("0a0a0z")).text, "system:bootstrap:0a0a0z");
}

TEST(the_bootstrappers_group_comes_first_and_is_always_there)
{
    EXPECT_TEXT(joined_groups(""), "<system:bootstrappers>");
    EXPECT_TEXT(joined_groups("a,b"), "<system:bootstrappers><a><b>");
}
