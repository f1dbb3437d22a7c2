#include "cache/kube/selector.h"

#include "auth/base/dns.h"
#include "support/suite.h"

static bool accepts(const char *selector)
{
    return selector_check(span_of(selector), &(struct problem){0});
}

TEST(selectors_that_kubernetes_parses_are_accepted)
{
    const char *good[] = {"a",
                          "!a",
                          "! a",
                          "a=b",
                          "a==b",
                          "a!=b",
                          " a\t=\nb ",
                          "a=",
                          "a=,b",
                          "a!=",
                          "a,!b,c=d",
                          "a in (b)",
                          "a in(b,c)",
                          "a notin ()",
                          "a in (,)",
                          "a in (b,,c)",
                          "a in (b,)",
                          "a in (b,,,)",
                          "a in (,,b)",
                          "in in (in)",
                          "notin=in",
                          "a>1",
                          "a < 007",
                          "a>9223372036854775807",
                          "x.example.com/A_b.c=D-e"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        EXPECT_THAT(accepts(good[i]), "%s", good[i]);
}

TEST(a_selector_that_is_empty_or_that_kubernetes_refuses_is_refused)
{
    const char *bad[] = {"",
                         " ",
                         ",",
                         "a,",
                         ",a",
                         "a,,b",
                         "!",
                         "!!a",
                         "!a=b",
                         "=b",
                         "a b",
                         "a=b c",
                         "a=b=c",
                         "a===b",
                         "a= =b",
                         "a! =b",
                         "a=!b",
                         "a=(b)",
                         "a in",
                         "a in b",
                         "a in (b",
                         "a in (b c)",
                         "a in (x,,)",
                         "a in (,,)",
                         "a in (x, , , , )",
                         "a in (b))",
                         "a IN (b)",
                         "a>",
                         "a>b",
                         "a>-1",
                         "a>=1",
                         "a>9223372036854775808",
                         "-a",
                         "a_",
                         "a=-b",
                         "a=b/c",
                         "a=*",
                         "/a",
                         "a/",
                         "a/b/c",
                         "A/b",
                         "a..b/c",
                         "a_b/c",
                         "a=\u00e9",
                         "a;b",
                         "a&b=c"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!accepts(bad[i]), "%s", bad[i]);
}

TEST(names_and_values_have_63_characters_at_most_and_prefixes_253)
{
    for (size_t over = 0; over <= 1; over++) {
        const char *name = repeated("0", 63 + over);
        EXPECT(accepts(name) == !over && dns_label_valid(span_of(name)) == !over);
        EXPECT(accepts(text_of("a=%s", name)) == !over && accepts(text_of("a in (b,%s)", name)) == !over);
        EXPECT(accepts(text_of("a>%s", name)) == !over && accepts(text_of("a/%s", name)) == !over);
        EXPECT(accepts(text_of("%s/a", repeated("p", 253 + over))) == !over);
    }
}

TEST(a_namespace_cannot_change_the_url_that_it_goes_into)
{
    const char *bad[] = {"", "..", "a/b", "a?b", "A", "-a", "a-"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!dns_label_valid(span_of(bad[i])), "%s", bad[i]);
}
