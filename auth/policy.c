#include "auth/policy.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    for (size_t i = 0; i < policy->count; i++) {
        buffer_free(&policy->rules[i].patterns);
        buffer_free(&policy->rules[i].groups);
    }
    free(policy->rules);
    free(policy);
}

/* Only a clear "no match" frees a cluster from a rule. */
static bool rule_applies(const struct policy_rule *rule, const char *cluster)
{
    struct span pattern;
    for (struct splitter all = span_split(buffer_span(&rule->patterns), '\0'); splitter_next(&all, &pattern);)
        if (fnmatch(pattern.data, cluster, 0) != FNM_NOMATCH)
            return true;
    return false;
}

static bool rule_allows_group(const struct policy_rule *rule, struct span group)
{
    struct span allowed;
    for (struct splitter all = span_split(buffer_span(&rule->groups), '\0'); splitter_next(&all, &allowed);)
        if (span_equal(allowed, group))
            return true;
    return false;
}

static enum reason rule_judge(const struct policy_rule *rule, const struct secret *secret, struct instant now)
{
    if (rule->frozen)
        return REASON_POLICY_FROZEN;
    if (rule->require_expiration && secret->never_expires)
        return REASON_POLICY_NO_EXPIRATION;
    if (rule->max_age > 0 && (!secret->has_created || now.micros - secret->created.micros > rule->max_age))
        return REASON_POLICY_MAX_AGE;
    struct span group;
    for (struct splitter all = span_split(span_of(secret->extra_groups), ','); splitter_next(&all, &group);)
        if (rule->limits_groups && !rule_allows_group(rule, group))
            return REASON_POLICY_GROUP;
    return REASON_OK;
}

enum reason policy_judge(const struct policy *policy, const char *cluster, const struct secret *secret,
                         struct instant now)
{
    enum reason reason = REASON_OK;
    for (size_t i = 0; policy && i < policy->count && reason == REASON_OK; i++)
        if (rule_applies(&policy->rules[i], cluster))
            reason = rule_judge(&policy->rules[i], secret, now);
    return reason;
}
