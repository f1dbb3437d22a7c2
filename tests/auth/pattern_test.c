#include "auth/pattern.h"

#include "support/suite.h"

static bool matches(const char *pattern, const char *name)
{
    return node_pattern_matches(span_of(pattern), span_of(name));
}

TEST(a_node_pattern_is_a_name_or_has_well_formed_wildcards)
{
    const char *good[] = {"a", "ip-10-0-0-1.ec2.internal", "*", "w-?", "w-[0-9][!a][^b]", repeated("*", 253)};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        EXPECT_THAT(node_pattern_valid(span_of(good[i])), "%s", good[i]);

    const char *bad[] = {"",
                         "Worker",
                         "-a",
                         "a..b",
                         "a b",
                         "a\n",
                         "a,b",
                         "a\\*",
                         "[a",
                         "a]",
                         "!a",
                         "[]",
                         "[!]",
                         "[z-a]",
                         "[[:alpha:]]",
                         "[[.a.]]",
                         "+(a|b)",
                         repeated("a", 254),
                         repeated("*", 254)};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!node_pattern_valid(span_of(bad[i])), "%s", bad[i]);
    EXPECT(!node_pattern_valid(SPAN("*\0")));
    EXPECT(!pattern_brackets_valid(span_of(text_of("[%s]", repeated("a", 254)))));
}

TEST(a_pattern_matches_the_whole_of_a_valid_name)
{
    EXPECT(matches("w-*", "w-1.example"));
    EXPECT(matches("w-[0-9]?", "w-1a"));
    EXPECT(matches(repeated("a", 253), repeated("a", 253)));
    EXPECT(!matches("w-1", "w-10"));
    EXPECT(!matches("w-*", "cp-w-1"));
    EXPECT(!matches("", "a"));
    EXPECT(!matches(repeated("*", 254), "a"));
    EXPECT(!matches("*", repeated("a", 254)));
    EXPECT(!node_pattern_matches(SPAN("a"), SPAN("a\0b")));
}

/* A matcher that goes back past a star would take longer than the age of the universe over each of these. */
TEST(patterns_with_many_stars_are_matched_in_bounded_time)
{
    const char *pieces[] = {"*a", "*?", "*[a]", "*[!b]", "**a", "*a?"};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        const char *pattern = text_of("%sb", repeated(pieces[i], 252 / strlen(pieces[i])));
        EXPECT(node_pattern_valid(span_of(pattern)));
        EXPECT(!matches(pattern, repeated("a", 253)));
        EXPECT(matches(pattern, text_of("%sb", repeated("a", 252))));
    }
}
