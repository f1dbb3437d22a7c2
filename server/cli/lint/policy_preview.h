/* Finds the first rule of a policy that refuses a token. Asking policy_judge about every rule for every token
 * would take their product in time, so the rules are indexed once. Only nodeNames, being patterns, are tried
 * in turn, and only for a token that names one node. */
#pragma once

#include "auth/policy.h"
#include "cache/decode/finding.h"

#include <jansson.h>

struct policy_preview {
    const struct policy *policy; /* borrowed */
    const char *cluster;         /* borrowed; NULL if none was named */
    struct preview_step *steps;  /* one for each rule that applies, in order */
    size_t step_count;
    size_t *group_steps; /* the steps whose rules have allowedGroups */
    size_t group_step_count;
    json_t *group_runs;        /* for each group, how many of those steps allow it before one does not */
    size_t unnamed_token_rule; /* the first that applies and has requireNodeName, or else policy->count */
    bool limits_node_names;    /* a rule that applies has nodeNames */
};

/* With no cluster, every rule applies. False when memory has run out. Either way the caller frees it. */
MUST_CHECK bool policy_preview_init(struct policy_preview *preview, const struct policy *policy,
                                    const char *cluster);
void policy_preview_free(struct policy_preview *preview);

/* Returns whether a rule would refuse a token that otherwise works, and if so puts that into words. */
bool policy_preview_find_refusal(const struct policy_preview *preview, const struct record *secret,
                                 struct instant now, struct finding *out);
