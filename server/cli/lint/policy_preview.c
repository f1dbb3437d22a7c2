#include "server/cli/lint/policy_preview.h"

#include "auth/base/printable.h"
#include "auth/pattern.h"

#include <stdio.h>
#include <stdlib.h>

struct policy_refusal {
    enum reason reason; /* REASON_OK if no rule refuses */
    size_t rule;        /* its index in the policy */
};

struct preview_step {
    size_t rule;
    /* The strictest limits of this rule and those before it, groups aside. Once a step refuses a token, every
     * later step does too, so the first can be found by bisection. */
    struct policy_rule strictest;
};

static enum reason judge_by_one_rule(struct policy_rule rule, const char *cluster,
                                     const struct secret *secret, struct instant now)
{
    return policy_judge(&(struct policy){.rules = &rule, .count = 1}, cluster, secret, now);
}

/* A frozen rule refuses exactly where its patterns match. */
static bool rule_covers_cluster(const struct policy_rule *rule, const char *cluster)
{
    if (!cluster)
        return true;
    struct policy_rule frozen = {.patterns = rule->patterns, .frozen = true};
    return judge_by_one_rule(frozen, cluster, &(struct secret){0}, (struct instant){0}) != REASON_OK;
}

static void tighten_limits(struct policy_rule *strictest, const struct policy_rule *rule)
{
    strictest->frozen |= rule->frozen;
    strictest->require_expiration |= rule->require_expiration;
    if (rule->max_age == 0)
        return;
    if (strictest->max_age == 0 || rule->max_age < strictest->max_age)
        strictest->max_age = rule->max_age;
}

static size_t run_of_group(const struct policy_preview *preview, struct span group)
{
    return (size_t)json_integer_value(json_object_getn(preview->group_runs, group.data, group.size));
}

static bool index_allowed_groups(struct policy_preview *preview, const struct policy_rule *rule)
{
    struct splitter groups = span_split(buffer_span(&rule->groups), '\0');
    struct span group;
    while (splitter_next(&groups, &group)) {
        if (run_of_group(preview, group) != preview->group_step_count)
            continue;
        json_t *run = json_integer((json_int_t)preview->group_step_count + 1);
        if (json_object_setn_new(preview->group_runs, group.data, group.size, run) != 0)
            return false;
    }
    preview->group_steps[preview->group_step_count] = preview->step_count;
    preview->group_step_count++;
    return true;
}

bool policy_preview_init(struct policy_preview *preview, const struct policy *policy, const char *cluster)
{
    /* One spare, since calloc may return NULL for a size of zero. */
    *preview = (struct policy_preview){.policy = policy,
                                       .cluster = cluster,
                                       .steps = calloc(policy->count + 1, sizeof *preview->steps),
                                       .group_steps = calloc(policy->count + 1, sizeof *preview->group_steps),
                                       .group_runs = json_object(),
                                       .unnamed_token_rule = policy->count};
    if (!preview->steps || !preview->group_steps || !preview->group_runs)
        return false;

    static char every_cluster[] = "*";
    struct policy_rule strictest = {.patterns = {.data = every_cluster, .size = 1}};
    for (size_t i = 0; i < policy->count; i++) {
        const struct policy_rule *rule = &policy->rules[i];
        if (!rule_covers_cluster(rule, cluster))
            continue;
        if (rule->limits_groups) {
            if (!index_allowed_groups(preview, rule))
                return false;
        }
        if (rule->require_node_name && preview->unnamed_token_rule == policy->count)
            preview->unnamed_token_rule = i;
        preview->limits_node_names |= rule->limits_node_names;
        tighten_limits(&strictest, rule);
        preview->steps[preview->step_count] = (struct preview_step){i, strictest};
        preview->step_count++;
    }
    return true;
}

void policy_preview_free(struct policy_preview *preview)
{
    free(preview->steps);
    free(preview->group_steps);
    json_decref(preview->group_runs);
    *preview = (struct policy_preview){0};
}

/* Returns step_count if every rule allows the token's groups. */
static size_t first_step_against_groups(const struct policy_preview *preview, const struct secret *secret)
{
    size_t first = preview->step_count;
    struct splitter groups = span_split(span_of(secret->extra_groups), ',');
    struct span group;
    while (splitter_next(&groups, &group)) {
        size_t run = run_of_group(preview, group);
        if (run < preview->group_step_count && preview->group_steps[run] < first)
            first = preview->group_steps[run];
    }
    return first;
}

static struct policy_refusal policy_preview_judge(const struct policy_preview *preview,
                                                  const struct secret *secret, struct instant now)
{
    struct policy_refusal refusal = {.reason = REASON_OK};
    size_t low = 0;
    size_t high = preview->step_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct preview_step *step = &preview->steps[middle];
        enum reason reason = judge_by_one_rule(step->strictest, "", secret, now);
        if (reason == REASON_OK) {
            low = middle + 1;
        } else {
            refusal = (struct policy_refusal){reason, step->rule};
            high = middle;
        }
    }

    /* Within one rule, groups are judged last. */
    size_t group_step = first_step_against_groups(preview, secret);
    if (group_step < high)
        refusal = (struct policy_refusal){REASON_POLICY_GROUP, preview->steps[group_step].rule};
    return refusal;
}

/* Finds a rule under which the join gate would admit no node with this token. Whether a token's pattern and
 * a rule's have a name in common is not worked out, so nodeNames count only against an exact name. */
static struct policy_refusal policy_preview_judge_at_gate(const struct policy_preview *preview,
                                                          const struct secret *secret)
{
    const struct policy_refusal none = {.reason = REASON_OK};
    struct span name = secret_node_pattern(secret);
    if (!node_pattern_is_exact(name)) {
        if (preview->unnamed_token_rule == preview->policy->count)
            return none;
        return (struct policy_refusal){REASON_POLICY_NODE_NAME, preview->unnamed_token_rule};
    }

    if (!preview->limits_node_names)
        return none;
    for (size_t i = 0; i < preview->step_count; i++) {
        size_t rule = preview->steps[i].rule;
        if (!policy_rule_allows_node_name(&preview->policy->rules[rule], secret, name))
            return (struct policy_refusal){REASON_POLICY_NODE_NAME, rule};
    }
    return none;
}

/* The list is cut short, so that a long rule does not lengthen the line of every token. */
static struct excerpt patterns_of_rule(const struct policy_rule *rule)
{
    struct excerpt excerpt;
    char list[2 * sizeof excerpt.text];
    size_t size = 0;
    for (; size < rule->patterns.size && size < sizeof list; size++) {
        list[size] = rule->patterns.data[size];
        if (list[size] == '\0')
            list[size] = ',';
    }
    printable_write(excerpt.text, sizeof excerpt.text, (struct span){list, size}, CONCEAL_TOKENS);
    return excerpt;
}

bool policy_preview_find_refusal(const struct policy_preview *preview, const struct record *secret,
                                 struct instant now, struct finding *out)
{
    /* A server asks the policy only about a token that passes every other rule. */
    if (secret->facts.id == 0)
        return false;
    if (secret_judge(&secret->facts, &secret->facts.digest, now) != REASON_OK)
        return false;

    enum finding_code code = FINDING_POLICY_REFUSES;
    const char *condition = "";
    if (!preview->cluster) {
        code = FINDING_POLICY_MAY_REFUSE;
        condition = "; --cluster NAME gives the answer for one cluster";
    }

    /* An API server gives a Secret its creationTimestamp, so the lack of one counts only under --tokens. */
    struct secret as_created = secret->facts;
    if (!as_created.has_created) {
        as_created.has_created = true;
        as_created.created = now;
    }
    struct policy_refusal refusal = policy_preview_judge(preview, &as_created, now);
    if (refusal.reason == REASON_OK)
        refusal = policy_preview_judge_at_gate(preview, &secret->facts);
    if (refusal.reason == REASON_OK) {
        refusal = policy_preview_judge(preview, &secret->facts, now);
        code = FINDING_POLICY_MAY_REFUSE;
        condition = "; only under --tokens, since an API server would add a creationTimestamp";
    }
    if (refusal.reason == REASON_OK)
        return false;

    const struct reason_info *reason = reason_info(refusal.reason);
    const char *place = "";
    if (reason_is_gate_only(refusal.reason))
        place = " at the join gate";
    *out = finding_make(code, secret->line, "");
    (void)snprintf(out->message, sizeof out->message, "rule %zu, for clusters [%s], refuses it%s as %s: %s%s",
                   refusal.rule + 1, patterns_of_rule(&preview->policy->rules[refusal.rule]).text, place,
                   reason->name, reason->meaning, condition);
    return true;
}
