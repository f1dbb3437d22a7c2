/* The file of --policy as a setting: the policy that judges, and what the inventory shows of it.
 * Any thread may call these on a version that it holds. NULL stands for no policy. */
#pragma once

#include "auth/policy.h"
#include "cache/store/registry.h"
#include "server/setting.h"

#include <jansson.h>

extern const struct setting_type policy_setting_type;

/* Borrowed from the version. */
const struct policy *policy_of(const struct version *version);

/* These set the reply's "policy", if there is one. False when memory has run out.
 * The first gives the rules that match one cluster, less their patterns, which may name other tenants.
 * The second gives the rules that match none of the clusters. */
MUST_CHECK bool policy_report_for_cluster(json_t *reply, const struct version *version, const char *cluster);
MUST_CHECK bool policy_report_for_fleet(json_t *reply, const struct version *version,
                                        const struct cluster_list *clusters);
