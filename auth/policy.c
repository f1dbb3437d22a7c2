#include "auth/policy.h"

#include "auth/pattern.h"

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
        buffer_free(&policy->rules[i].node_names);
    }
    free(policy->rules);
    free(policy);
}

bool policy_rule_applies(const struct policy_rule *rule, const char *cluster)
{
    struct splitter patterns = span_split(buffer_span(&rule->patterns), '\0');
    struct span pattern;
    while (splitter_next(&patterns, &pattern)) {
        /* A NUL follows each pattern. An error from fnmatch counts as a match, since a rule only refuses. */
        if (fnmatch(pattern.data, cluster, 0) != FNM_NOMATCH)
            return true;
    }
    return false;
}

static bool rule_allows_group(const struct policy_rule *rule, struct span group)
{
    struct splitter allowed_groups = span_split(buffer_span(&rule->groups), '\0');
    struct span allowed;
    while (splitter_next(&allowed_groups, &allowed)) {
        if (span_equal(allowed, group))
            return true;
    }
    return false;
}

static enum reason rule_judge(const struct policy_rule *rule, const struct secret *secret, struct instant now)
{
    if (rule->frozen)
        return REASON_POLICY_FROZEN;

    if (rule->require_expiration && secret->never_expires)
        return REASON_POLICY_NO_EXPIRATION;

    if (rule->max_age > 0) {
        /* A token of unknown age may be too old. */
        if (!secret->has_created)
            return REASON_POLICY_MAX_AGE;
        if (now.micros - secret->created.micros > rule->max_age)
            return REASON_POLICY_MAX_AGE;
    }

    if (rule->limits_groups) {
        struct splitter groups = span_split(span_of(secret->extra_groups), ',');
        struct span group;
        while (splitter_next(&groups, &group)) {
            if (!rule_allows_group(rule, group))
                return REASON_POLICY_GROUP;
        }
    }
    return REASON_OK;
}

enum reason policy_judge(const struct policy *policy, const char *cluster, const struct secret *secret,
                         struct instant now)
{
    if (!policy)
        return REASON_OK;
    for (size_t i = 0; i < policy->count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        if (!policy_rule_applies(rule, cluster))
            continue;
        enum reason reason = rule_judge(rule, secret, now);
        if (reason != REASON_OK)
            return reason;
    }
    return REASON_OK;
}

bool policy_rule_allows_node_name(const struct policy_rule *rule, const struct secret *secret,
                                  struct span name)
{
    /* No pattern will do. Whoever makes the token could write "*", or any of its many equivalents. */
    if (rule->require_node_name) {
        if (!node_pattern_is_exact(secret_node_pattern(secret)))
            return false;
    }

    if (!rule->limits_node_names)
        return true;
    struct splitter patterns = span_split(buffer_span(&rule->node_names), '\0');
    struct span pattern;
    while (splitter_next(&patterns, &pattern)) {
        if (node_pattern_matches(pattern, name))
            return true;
    }
    return false;
}

bool policy_allows_node_name(const struct policy *policy, const char *cluster, const struct secret *secret,
                             struct span name)
{
    if (!policy)
        return true;
    for (size_t i = 0; i < policy->count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        if (!policy_rule_applies(rule, cluster))
            continue;
        if (!policy_rule_allows_node_name(rule, secret, name))
            return false;
    }
    return true;
}

bool policy_refuses_existing_nodes(const struct policy *policy, const char *cluster)
{
    if (!policy)
        return false;
    for (size_t i = 0; i < policy->count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        if (!rule->refuse_existing_nodes)
            continue;
        if (policy_rule_applies(rule, cluster))
            return true;
    }
    return false;
}
