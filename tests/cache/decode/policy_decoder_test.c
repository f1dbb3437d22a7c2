#include "cache/decode/policy_decoder.h"

#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#define OTHER_GROUP "system:bootstrappers:others"

static struct problem refusal_of(const char *text)
{
    struct problem problem;
    EXPECT_THAT(!policy_parse(span_of(text), &problem), "accepted: %s", text);
    return problem;
}

static bool freezes(const char *patterns, const char *cluster)
{
    struct problem problem;
    struct policy *policy =
        policy_parse(span_of(text_of("rules: [{clusters: [%s], frozen: true}]", patterns)), &problem);
    EXPECT_THAT(policy, "%s", problem.text);
    enum reason reason = policy_judge(policy, cluster, &(struct secret){0}, (struct instant){0});
    policy_free(policy);
    return reason == REASON_POLICY_FROZEN;
}

TEST(a_mistake_is_refused_with_its_line)
{
    static const struct {
        const char *text;
        unsigned line;
        const char *mention;
    } cases[] = {
        {"# none\n", 0, "nothing but comments"},
        {"rules: []\nrule: []", 2, "rule is an unknown key"},
        {"\nrules:\n", 2, "rules must be a list"},
        {"rules: {}", 1, "rules must be a list"},
        {"rules:\n- east", 2, "a rule needs clusters"},
        {"rules:\n- frozen: true", 2, "a rule needs clusters"},
        {"rules:\n- frozen: true\n  clusters: []", 3, "a rule needs clusters"},
        {"rules:\n- clusters: east", 2, "clusters must be a list"},
        {"rules:\n- clusters:", 2, "clusters must be a list"},
        {"rules:\n- clusters: [a, 12]", 2, "number 2"},
        {"rules:\n- clusters: [a]\n  Frozen: true", 3, "Frozen is an unknown key"},
        {"rules:\n- clusters: [a]\n  frozen: 'true'", 3, "true or false"},
        {"rules:\n- clusters: [a]\n  requireExpiration:\n", 3, "requireExpiration must be"},
        {"rules:\n- clusters: [a]\n  maxAge: 0s", 3, "above zero"},
        {"rules:\n- clusters: [a]\n  maxAge: 1d", 3, "such as 24h"},
        {"rules:\n- clusters: [a]\n  allowedGroups: ['system:masters']", 3, "a group is"},
        {"rules:\n- clusters: [a]\n  nodeNames: ['w-*', Worker]", 3, "number 2; a node pattern is"},
        {"rules:\n- clusters: [a]\n  nodeNames:\n", 3, "nodeNames must be a list"},
        {"rules:\n- clusters: [a]\n  requireNodeName: w-1", 3, "true or false"},
        {"rules:\n- clusters: [a]\n  refuseExistingNodes: 1", 3, "true or false"},
        {"{\"rules\": [\n{\"clusters\": [\"a\"],\n\"frozen\": null}]}", 3, "true or false"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct problem problem = refusal_of(cases[i].text);
        EXPECT_MENTION(problem.text, cases[i].mention);
        EXPECT_THAT(problem.line == cases[i].line, "line %u of %s", problem.line, cases[i].text);
    }
}

static void expect_bad_patterns(const char *patterns)
{
    struct span pattern;
    for (struct splitter all = span_split(span_of(patterns), '|'); splitter_next(&all, &pattern);)
        EXPECT_MENTION(
            refusal_of(text_of("rules: [{clusters: ['%.*s']}]", (int)pattern.size, pattern.data)).text,
            "a pattern is");
}

TEST(a_malformed_pattern_is_refused)
{
    expect_bad_patterns("|a b|a,b|prod/east|^prod|!east|a]|[a|{a}|a\\*");
}

TEST(a_class_that_matches_nothing_is_refused)
{
    expect_bad_patterns("prod[]|prod[!]|[a][z-a]");
    expect_bad_patterns(text_of("[%s]", repeated("a", 254)));
    EXPECT(freezes(text_of("'[%s]'", repeated("a", 253)), "a"));
}

static void parse_short_of_memory(void)
{
    struct record *secret = SAMPLE_RECORD(.groups = OTHER_GROUP);
    struct problem problem;
    faults_begin();
    struct policy *policy =
        policy_parse(SPAN("rules: [{clusters: [a, east], allowedGroups: ['" SAMPLE_GROUP "']}]"), &problem);
    EXPECT(faults_end() == !policy);
    EXPECT(policy ? policy_judge(policy, "east", &secret->facts, (struct instant){0}) == REASON_POLICY_GROUP
                  : problem.no_memory);
    policy_free(policy);
    record_release(secret);
}

TEST(short_of_memory_a_policy_is_whole_or_not_at_all)
{
    fail_each_allocation("policy", HEAP_OWN, parse_short_of_memory);
}
