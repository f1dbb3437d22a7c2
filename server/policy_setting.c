#include "server/policy_setting.h"

#include "cache/decode/document.h"
#include "cache/decode/policy_decoder.h"
#include "cache/fingerprint.h"

#include <stdio.h>
#include <stdlib.h>

struct policy_file {
    struct policy *policy;
    char sha256[2 * sizeof(struct fingerprint) + 1];
    /* Both arrays have one item for each rule, as the file spells it. Replies take copies. */
    json_t *places; /* its line and clusters */
    json_t *limits; /* its other keys */
};

static void policy_file_free(void *value)
{
    struct policy_file *file = value;
    policy_free(file->policy);
    json_decref(file->places);
    json_decref(file->limits);
    free(file);
}

/* policy_parse has accepted the document, so every key and value in it is valid and printable. */
static bool copy_written_rules(void *context, const struct document *document, struct problem *problem)
{
    struct policy_file *file = context;
    const json_t *rules = json_member(document->root, "rules");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        json_t *limits = json_deep_copy(rule);
        if (json_array_append_new(file->limits, limits) != 0)
            return problem_no_memory(problem);
        json_t *place = json_pack("{sI sO}", "line", (json_int_t)document_line(document, rule, NULL),
                                  "clusters", json_object_get(limits, "clusters"));
        if (json_array_append_new(file->places, place) != 0)
            return problem_no_memory(problem);
        (void)json_object_del(limits, "clusters");
    }
    return true;
}

static bool policy_file_read(struct policy_file *file, struct span text, struct problem *problem)
{
    file->policy = policy_parse(text, problem);
    if (!file->policy)
        return false;
    struct fingerprint fingerprint;
    if (!fingerprint_of(text, &fingerprint))
        return problem_no_memory(problem);
    for (size_t i = 0; i < sizeof fingerprint.bytes; i++)
        (void)snprintf(&file->sha256[2 * i], sizeof "ff", "%02x", fingerprint.bytes[i]);
    file->places = json_array();
    file->limits = json_array();
    return document_only(text, copy_written_rules, file, problem);
}

static void *policy_file_parse(const struct span *texts, struct problem *problem)
{
    struct policy_file *file = calloc(1, sizeof *file);
    if (!file) {
        problem_no_memory(problem);
        return NULL;
    }
    if (!policy_file_read(file, texts[0], problem)) {
        policy_file_free(file);
        return NULL;
    }
    return file;
}

const struct setting_type policy_setting_type = {
    .kind = "policy",
    .parse = policy_file_parse,
    .free = policy_file_free,
};

const struct policy *policy_of(const struct version *version)
{
    const struct policy_file *file = version_value(version);
    if (!file)
        return NULL;
    return file->policy;
}

static bool append_copy_of_item(json_t *to, const json_t *from, size_t index)
{
    return json_array_append_new(to, json_deep_copy(json_array_get(from, index))) == 0;
}

bool policy_report_for_cluster(json_t *reply, const struct version *version, const char *cluster)
{
    const struct policy_file *file = version_value(version);
    if (!file)
        return true;
    json_t *report = json_pack("{ss s[]}", "sha256", file->sha256, "rules");
    if (json_object_set_new(reply, "policy", report) != 0)
        return false;
    for (size_t i = 0; i < file->policy->count; i++) {
        if (!policy_rule_applies(&file->policy->rules[i], cluster))
            continue;
        if (!append_copy_of_item(json_object_get(report, "rules"), file->limits, i))
            return false;
    }
    return true;
}

static bool rule_matches_some_cluster(const struct policy_rule *rule, const struct cluster_list *clusters)
{
    for (size_t i = 0; i < clusters->count; i++)
        if (policy_rule_applies(rule, clusters->items[i]->name))
            return true;
    return false;
}

bool policy_report_for_fleet(json_t *reply, const struct version *version,
                             const struct cluster_list *clusters)
{
    const struct policy_file *file = version_value(version);
    if (!file)
        return true;
    json_t *report = json_pack("{ss sI s[]}", "sha256", file->sha256, "rules",
                               (json_int_t)file->policy->count, "unmatchedRules");
    if (json_object_set_new(reply, "policy", report) != 0)
        return false;
    for (size_t i = 0; i < file->policy->count; i++) {
        if (rule_matches_some_cluster(&file->policy->rules[i], clusters))
            continue;
        if (!append_copy_of_item(json_object_get(report, "unmatchedRules"), file->places, i))
            return false;
    }
    return true;
}
