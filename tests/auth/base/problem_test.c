#include "auth/base/problem.h"

#include "support/sample.h"
#include "support/suite.h"

TEST(locating_moves_the_line_into_the_text_and_keeps_the_kind)
{
    struct problem problem;
    EXPECT(!problem_at(&problem, 7, "bad %s", "key") && !problem_locate(&problem, "a.yaml"));
    EXPECT_TEXT(problem.text, "a.yaml:7: bad key");
    EXPECT_EQUAL(problem.line, 0);
    EXPECT(!problem_too_large(&problem, "big") && !problem_locate(&problem, "list"));
    EXPECT(problem.too_large && !problem.no_memory);
    EXPECT(!problem_no_memory(&problem) && !problem_locate(&problem, "list"));
    EXPECT_TEXT(problem.text, "list: out of memory");
    EXPECT(problem.no_memory && !problem.too_large);
}

TEST(no_part_of_a_secret_survives_wherever_the_text_is_cut)
{
    struct problem problem;
    for (int width = 700; width < 800; width++) {
        problem_set(&problem, "%*s", width, SAMPLE_TOKEN);
        EXPECT(!strchr(problem.text, '0'));
    }
}
