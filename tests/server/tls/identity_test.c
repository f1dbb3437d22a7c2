#include "server/tls/identity.h"

#include "support/suite.h"

TEST(an_identity_is_the_operator_or_one_cluster)
{
    struct identity identity = identity_parse(SPAN("bootgate://operator"));
    EXPECT(identity.role == ROLE_OPERATOR && identity_cluster(&identity)[0] == '\0');
    identity = identity_parse(span_of(text_of("bootgate://clusters/%s", repeated("a", 320))));
    EXPECT_EQUAL(identity.role, ROLE_CLUSTER);
    EXPECT_TEXT(identity_cluster(&identity), repeated("a", 320));
}

TEST(a_uri_that_only_resembles_one_is_nobody)
{
    const struct span others[] = {
        SPAN("bootgate://operator/"),    SPAN("bootgate://operator\0x"),
        SPAN("Bootgate://operator"),     SPAN("bootgate://clusters/"),
        SPAN("bootgate://clusters/a/b"), SPAN("bootgate://clusters/a\0b"),
        SPAN("bootgate://clusters/%61"), span_of(text_of("bootgate://clusters/%s", repeated("a", 321)))};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT_THAT(identity_parse(others[i]).role == ROLE_NONE, "%s", others[i].data);
}
