#include "auth/groups.h"

#include "support/suite.h"

#define PREFIX BOOTSTRAPPERS_GROUP ":"

TEST(a_group_has_the_prefix_and_ends_with_a_letter_or_digit)
{
    const char *good[] = {PREFIX "a", PREFIX "0", PREFIX "-:a", PREFIX "kubeadm:default-node-token"};
    const char *bad[] = {"",
                         BOOTSTRAPPERS_GROUP,
                         PREFIX,
                         PREFIX "a-",
                         PREFIX "a:",
                         PREFIX "A",
                         PREFIX "a.b",
                         PREFIX "a\n",
                         " " PREFIX "a",
                         "system:masters",
                         BOOTSTRAPPERS_GROUP "x:a"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        EXPECT_THAT(group_valid(span_of(good[i])), "%s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!group_valid(span_of(bad[i])), "%s", bad[i]);
    EXPECT(!group_valid(SPAN(PREFIX "a\0b")));
}

TEST(a_group_has_at_most_256_characters_after_the_prefix)
{
    EXPECT(group_valid(span_of(text_of(PREFIX "%s", repeated("a", 256)))));
    EXPECT(!group_valid(span_of(text_of(PREFIX "%s", repeated("a", 257)))));
}

TEST(the_first_bad_or_empty_item_is_named)
{
    struct span bad;
    EXPECT(groups_valid(SPAN(""), &bad) && groups_valid(SPAN(PREFIX "a," PREFIX "b"), &bad));
    EXPECT(!groups_valid(SPAN(PREFIX "a,x,y"), &bad) && span_is(bad, "x"));
    EXPECT(!groups_valid(SPAN(PREFIX "a,"), &bad) && bad.size == 0);
}

TEST(groups_are_sorted_by_byte_without_repeats)
{
    struct buffer out = buffer_with_limit(KIB);
    groups_normalize(SPAN("b,ab,a:b,a,a-b,b,a0,a"), &out);
    EXPECT_SPAN(buffer_span(&out), "a,a-b,a0,a:b,ab,b");
    buffer_free(&out);
}

TEST(the_first_invalid_item_can_be_asked_for)
{
    EXPECT_SPAN(groups_first_invalid(SPAN(PREFIX "a,x,y")), "x");
    EXPECT_SPAN(groups_first_invalid(SPAN(PREFIX "a")), "");
}

TEST(a_prefix_sorts_first_from_either_side)
{
    const char *lists[] = {"a,ab", "ab,a"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct buffer out = buffer_with_limit(KIB);
        groups_normalize(span_of(lists[i]), &out);
        EXPECT_SPAN(buffer_span(&out), "a,ab");
        buffer_free(&out);
    }
}
