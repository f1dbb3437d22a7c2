/* The operator's two lists of refusals: the policy, and the fingerprints of --deny-callers. */
#include "cache/decode/policy_decoder.h"

#include "fuzz.h"
#include "server/tls/deny_list.h"

static void check_verdicts(const struct policy *policy, const char *cluster)
{
    const struct record *secret = seed_record();
    enum reason young = policy_judge(policy, cluster, &secret->facts, secret->facts.created);
    enum reason old = policy_judge(policy, cluster, &secret->facts,
                                   (struct instant){secret->facts.created.micros + 48 * HOUR});
    REQUIRE(young == REASON_OK || strncmp(reason_info(young)->name, "policy-", 7) == 0);
    /* The seed has no annotation, so a rule that requires one refuses every name. */
    for (size_t i = 0; i < policy->count; i++) {
        if (policy_rule_allows_node_name(&policy->rules[i], &secret->facts, SPAN("w-1")))
            REQUIRE(!policy->rules[i].require_node_name);
    }
    REQUIRE(young != REASON_POLICY_MAX_AGE);
    REQUIRE(old == young || old == REASON_POLICY_MAX_AGE);
}

static void check_policy(struct span input)
{
    struct problem problem = {0};
    struct policy *policy = policy_parse(input, &problem);
    if (!policy) {
        require_explained(&problem, input);
        return;
    }
    check_verdicts(policy, "prod:east");
    check_verdicts(policy, "default");
    policy_free(policy);
}

/* No line is passed over in silence: a list that parses is empty only if it has nothing but comments. */
static bool has_entry(struct span text)
{
    span_take_prefix(&text, "\xef\xbb\xbf");
    bool in_comment = false;
    for (size_t i = 0; i < text.size; i++) {
        in_comment = text.data[i] == '#' || (in_comment && text.data[i] != '\n');
        if (!in_comment && !is_space(text.data[i]))
            return true;
    }
    return false;
}

static void check_deny_list(struct span input)
{
    struct problem problem = {0};
    struct deny_list *list = deny_list_type.parse(&input, &problem);
    if (!list) {
        require_explained(&problem, input);
        REQUIRE(problem.line > 0 && has_entry(input));
        return;
    }
    /* What is not a certificate is refused by any list but an empty one. */
    REQUIRE(deny_list_names(list, SPAN("junk")) == has_entry(input));
    deny_list_type.free(list);
}

void fuzz_one(struct span input)
{
    check_policy(input);
    check_deny_list(input);
}
