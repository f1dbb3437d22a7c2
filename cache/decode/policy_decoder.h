/* Reads a policy file. */
#pragma once

#include "auth/base/problem.h"
#include "auth/policy.h"

/* The caller frees the result with policy_free. NULL with a problem. Any thread may call it. */
MUST_CHECK struct policy *policy_parse(struct span text, struct problem *problem);
