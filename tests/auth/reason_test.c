#include "auth/reason.h"

#include "support/suite.h"

static size_t expect_answer(const char *names, const char *answer)
{
    size_t count = 0;
    struct span name;
    for (struct splitter all = span_split(span_of(names), ' '); splitter_next(&all, &name); count++) {
        enum reason reason;
        EXPECT(reason_parse(name, &reason));
        EXPECT_SPAN(name, reason_info(reason)->name);
        EXPECT_TEXT(answer_name(reason_info(reason)->answer), answer);
        EXPECT(reason_info(reason)->meaning[0] && (reason == REASON_OK || reason_info(reason)->remedy[0]));
    }
    return count;
}

TEST(every_reason_has_its_documented_name_and_answer)
{
    size_t count = expect_answer("ok", "grant");
    count += expect_answer("cache-syncing cache-interrupted cache-stale internal node-unreadable", "failure");
    count += expect_answer("not-bootstrap-token not-found deleting wrong-type wrong-secret wrong-id expired "
                           "bad-expiration no-auth-usage bad-groups policy-frozen policy-max-age "
                           "policy-no-expiration policy-group bad-csr node-name policy-node-name node-taken",
                           "skip");
    EXPECT_EQUAL(count, REASON_COUNT);
}

TEST(an_unknown_reason_does_not_parse)
{
    EXPECT(!reason_parse(SPAN("OK"), &(enum reason){0}));
}

TEST(five_reasons_belong_to_the_join_gate_alone)
{
    const char *names = "";
    for (enum reason reason = 0; reason <= REASON_OK; reason++) {
        if (reason_is_gate_only(reason))
            names = text_of("%s %s", names, reason_info(reason)->name);
    }
    EXPECT_TEXT(names, " bad-csr node-name policy-node-name node-taken node-unreadable");
}
