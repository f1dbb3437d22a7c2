/* An operator's limits on tokens that Kubernetes would accept. A rule can only refuse. */
#pragma once

#include "auth/reason.h"
#include "auth/secret/secret.h"
#include "auth/text/problem.h"

/* Never changes once parsed, so any thread may read it. */
struct policy;

MUST_CHECK struct policy *policy_parse(struct span text, struct problem *problem);
void policy_free(struct policy *policy); /* takes NULL */

/* REASON_OK, or the first refusal by a rule that matches the cluster. A NULL policy refuses nothing. */
MUST_CHECK enum reason policy_judge(const struct policy *policy, const char *cluster,
                                    const struct secret *secret, struct instant now);
