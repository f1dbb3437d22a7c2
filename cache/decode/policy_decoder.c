#include "cache/decode/policy_decoder.h"

#include "auth/base/printable.h"
#include "auth/groups.h"
#include "auth/pattern.h"
#include "cache/decode/document.h"

#include <stdlib.h>
#include <string.h>

#define LIST_LIMIT (16 * MIB)

struct policy_reader {
    struct policy *policy;
    policy_mistake_visitor *report; /* NULL to stop at the first mistake */
    void *context;
    bool has_mistakes;
};

/* Returns whether to read on after the mistake that the problem describes. */
static bool report_policy_mistake(struct policy_reader *reader, const struct problem *problem)
{
    reader->has_mistakes = true;
    if (!reader->report)
        return false;
    reader->report(reader->context, problem);
    return true;
}

static bool is_pattern_character(char byte)
{
    return is_letter_or_digit(byte) || span_contains(SPAN("_.:@-*?[]!^"), byte);
}

/* A pattern that can match no name is refused, or its rule would silently apply to no cluster. */
static bool cluster_pattern_valid(struct span pattern)
{
    if (pattern.size == 0)
        return false;
    if (!span_all(pattern, is_pattern_character))
        return false;
    return pattern_brackets_valid(pattern);
}

/* Appends the items with a NUL between each two. form tells the user what a valid item looks like. */
static bool read_string_list(const json_t *list, bool (*valid)(struct span), const char *form,
                             struct buffer *out, struct problem *problem)
{
    if (json_typeof(list) != JSON_ARRAY)
        return problem_set(problem, "must be a list");
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct span item = json_span(json_array_get(list, i));
        if (!valid(item))
            return problem_set(problem, "has a bad item, number %zu; %s", i + 1, form);
        if (i > 0)
            buffer_append(out, "", 1);
        buffer_append_span(out, item);
    }
    return true;
}

static bool read_boolean(const json_t *value, bool *out, struct problem *problem)
{
    if (value != json_true() && value != json_false())
        return problem_set(problem, "must be true or false, unquoted");
    *out = value == json_true();
    return true;
}

static bool read_max_age(const json_t *value, int64_t *out, struct problem *problem)
{
    bool parsed = duration_parse(json_span(value), out);
    if (!parsed || *out == 0)
        return problem_set(problem, "must be a duration above zero, such as 24h");
    return true;
}

/* The caller puts the key in front of the problem's text. */
static bool read_rule_setting(struct policy_rule *rule, const char *key, const json_t *value,
                              struct problem *problem)
{
    if (strcmp(key, "clusters") == 0)
        return read_string_list(value, cluster_pattern_valid,
                                "a pattern is a quoted cluster name with *, ? or [...]", &rule->patterns,
                                problem);
    if (strcmp(key, "allowedGroups") == 0) {
        rule->limits_groups = true;
        return read_string_list(value, group_valid, GROUP_RULE, &rule->groups, problem);
    }
    if (strcmp(key, "maxAge") == 0)
        return read_max_age(value, &rule->max_age, problem);
    if (strcmp(key, "requireExpiration") == 0)
        return read_boolean(value, &rule->require_expiration, problem);
    if (strcmp(key, "frozen") == 0)
        return read_boolean(value, &rule->frozen, problem);
    if (strcmp(key, "nodeNames") == 0) {
        rule->limits_node_names = true;
        return read_string_list(value, node_pattern_valid, NODE_PATTERN_RULE, &rule->node_names, problem);
    }
    if (strcmp(key, "requireNodeName") == 0)
        return read_boolean(value, &rule->require_node_name, problem);
    if (strcmp(key, "refuseExistingNodes") == 0)
        return read_boolean(value, &rule->refuse_existing_nodes, problem);
    return problem_set(problem,
                       "is an unknown key; a rule has clusters, requireExpiration, maxAge, allowedGroups, "
                       "frozen, nodeNames, requireNodeName and refuseExistingNodes");
}

static bool read_policy_rule(struct policy_reader *reader, struct policy_rule *rule,
                             const struct document *document, json_t *json, struct problem *problem)
{
    rule->patterns = buffer_with_limit(LIST_LIMIT);
    rule->groups = buffer_with_limit(LIST_LIMIT);
    rule->node_names = buffer_with_limit(LIST_LIMIT);
    bool clusters_reported = false;
    for (void *entry = json_object_iter(json); entry; entry = json_object_iter_next(json, entry)) {
        const char *key = json_object_iter_key(entry);
        if (read_rule_setting(rule, key, json_object_iter_value(entry), problem))
            continue;
        problem_at(problem, document_line(document, json, key), "%s %s", excerpt_of_key(key).text,
                   problem->text);
        if (!report_policy_mistake(reader, problem))
            return false;
        if (strcmp(key, "clusters") == 0)
            clusters_reported = true;
    }
    if (!buffer_ok(&rule->patterns) || !buffer_ok(&rule->groups) || !buffer_ok(&rule->node_names))
        return problem_no_memory(problem);
    if (rule->patterns.size > 0 || clusters_reported)
        return true;
    problem_at(problem, document_line(document, json, "clusters"),
               "a rule needs clusters, a list that is not empty; [\"*\"] matches every cluster");
    return report_policy_mistake(reader, problem);
}

static bool read_policy(void *context, const struct document *document, struct problem *problem)
{
    struct policy_reader *reader = context;
    struct policy *policy = reader->policy;
    json_t *root = document->root;
    for (void *entry = json_object_iter(root); entry; entry = json_object_iter_next(root, entry)) {
        const char *key = json_object_iter_key(entry);
        if (strcmp(key, "rules") == 0)
            continue;
        problem_at(problem, document_line(document, root, key),
                   "%s is an unknown key; a policy has only rules", excerpt_of_key(key).text);
        if (!report_policy_mistake(reader, problem))
            return false;
    }
    const json_t *rules = json_member(root, "rules");
    if (!json_is_array(rules))
        return problem_at(problem, document_line(document, root, "rules"),
                          "rules must be a list; write \"rules: []\" for none");

    /* One spare, since calloc may return NULL for a size of zero. */
    policy->rules = calloc(json_array_size(rules) + 1, sizeof *policy->rules);
    if (!policy->rules)
        return problem_no_memory(problem);
    for (size_t i = 0; i < json_array_size(rules); i++) {
        /* The rule is counted first, so that policy_free frees one that was only partly read. */
        policy->count++;
        if (!read_policy_rule(reader, &policy->rules[i], document, json_array_get(rules, i), problem))
            return false;
    }
    return true;
}

static struct policy *read_policy_text(struct policy_reader *reader, struct span text,
                                       struct problem *problem)
{
    reader->policy = calloc(1, sizeof *reader->policy);
    if (!reader->policy) {
        problem_no_memory(problem);
        report_policy_mistake(reader, problem);
        return NULL;
    }
    if (!document_only(text, read_policy, reader, problem))
        report_policy_mistake(reader, problem);
    if (reader->has_mistakes) {
        policy_free(reader->policy);
        return NULL;
    }
    return reader->policy;
}

struct policy *policy_parse(struct span text, struct problem *problem)
{
    return read_policy_text(&(struct policy_reader){0}, text, problem);
}

struct policy *policy_parse_reporting(struct span text, policy_mistake_visitor *report, void *context)
{
    return read_policy_text(&(struct policy_reader){.report = report, .context = context}, text,
                            &(struct problem){0});
}
