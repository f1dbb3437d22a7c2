#include "auth/policy.h"

#include "cache/decode/policy_decoder.h"
#include "support/sample.h"
#include "support/suite.h"

#define OTHER_GROUP "system:bootstrappers:others"

static const char *judge_at(const char *text, const char *cluster, struct sample sample, int64_t age)
{
    struct problem problem;
    struct policy *policy = policy_parse(span_of(text), &problem);
    EXPECT_THAT(policy, "%s", problem.text);
    struct record *secret = record_of(sample_json(sample));
    enum reason reason =
        policy_judge(policy, cluster, &secret->facts, (struct instant){time_of(SAMPLE_CREATED).micros + age});
    record_release(secret);
    policy_free(policy);
    return reason_info(reason)->name;
}

static const char *judge(const char *settings, struct sample sample, int64_t age)
{
    return judge_at(text_of("rules: [{clusters: ['*'], %s}]", settings), "east", sample, age);
}

static bool freezes(const char *patterns, const char *cluster)
{
    const char *text = text_of("rules: [{clusters: [%s], frozen: true}]", patterns);
    return strcmp(judge_at(text, cluster, (struct sample){0}, 0), "policy-frozen") == 0;
}

TEST(rules_that_set_nothing_refuse_nothing)
{
    struct sample loose = {.expiration = ABSENT, .created = ABSENT, .groups = SAMPLE_GROUP};
    EXPECT_TEXT(judge_at("rules: []", "east", loose, 0), "ok");
    EXPECT_TEXT(judge("frozen: false, requireExpiration: no", loose, 0), "ok");
}

TEST(patterns_match_the_whole_name_as_a_shell_would)
{
    EXPECT(freezes("'prod:*'", "prod:east") && !freezes("'prod:*'", "preprod:east"));
    EXPECT(freezes("east", "east") && !freezes("east", "east2") && !freezes("east", "East"));
    EXPECT(freezes("a, 'e?st', b", "east") && freezes("a, b", "b") && !freezes("a, b", "ab"));
    EXPECT(freezes("'n[0-4]'", "n3") && !freezes("'n[!0-4]'", "n3"));
}

TEST(an_expiration_can_be_required)
{
    EXPECT_TEXT(judge("requireExpiration: true", (struct sample){0}, 0), "ok");
    EXPECT_TEXT(judge("requireExpiration: true", (struct sample){.expiration = ""}, 0),
                "policy-no-expiration");
}

TEST(max_age_holds_to_the_microsecond_and_needs_a_creation_time)
{
    EXPECT_TEXT(judge("maxAge: 24h", (struct sample){0}, 24 * HOUR), "ok");
    EXPECT_TEXT(judge("maxAge: 24h", (struct sample){0}, 24 * HOUR + 1), "policy-max-age");
    EXPECT_TEXT(judge("maxAge: 2000000h", (struct sample){.created = ABSENT}, 0), "policy-max-age");
}

TEST(every_extra_group_must_be_allowed_by_its_whole_name)
{
    const char *both = "allowedGroups: ['" SAMPLE_GROUP "', '" OTHER_GROUP "']";
    EXPECT_TEXT(judge(both, (struct sample){.groups = OTHER_GROUP "," SAMPLE_GROUP}, 0), "ok");
    EXPECT_TEXT(judge(both, (struct sample){.groups = OTHER_GROUP "," SAMPLE_GROUP ":x"}, 0), "policy-group");
    EXPECT_TEXT(judge("allowedGroups: []", (struct sample){0}, 0), "ok");
    EXPECT_TEXT(judge("allowedGroups: []", (struct sample){.groups = SAMPLE_GROUP}, 0), "policy-group");
}

TEST(no_rule_can_undo_the_refusal_of_another)
{
    const char *text = "rules: [{clusters: ['*'], frozen: false}, {clusters: [east], frozen: true},"
                       " {clusters: ['*'], frozen: false}]";
    EXPECT_TEXT(judge_at(text, "east", (struct sample){0}, 0), "policy-frozen");
    EXPECT_TEXT(judge_at(text, "west", (struct sample){0}, 0), "ok");
}

TEST(freeing_no_policy_does_nothing_and_no_policy_refuses_nothing)
{
    policy_free(NULL);
    EXPECT_EQUAL(policy_judge(NULL, "east", &(struct secret){0}, (struct instant){0}), REASON_OK);
}
