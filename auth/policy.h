/* An operator's limits on tokens that Kubernetes would accept. A rule can only refuse. */
#pragma once

#include "auth/reason.h"
#include "auth/secret.h"

/* Never changes once parsed, so any thread may read it. */
struct policy_rule {
    struct buffer patterns; /* separated by NUL */
    struct buffer groups;   /* the same */
    int64_t max_age;        /* 0 for none */
    bool limits_groups;
    bool require_expiration;
    bool frozen;
};

struct policy {
    struct policy_rule *rules;
    size_t count;
};

void policy_free(struct policy *policy); /* takes NULL */

/* REASON_OK, or the first refusal by a rule that matches the cluster. A NULL policy refuses nothing. */
MUST_CHECK enum reason policy_judge(const struct policy *policy, const char *cluster,
                                    const struct secret *secret, struct instant now);
