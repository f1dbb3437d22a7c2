/* An operator's limits on tokens that Kubernetes would accept. A rule can only refuse. */
#pragma once

#include "auth/reason.h"
#include "auth/secret.h"

/* One item of a policy file's `rules`. Each comment starts with the key that sets the field. */
struct policy_rule {
    struct buffer patterns;  /* clusters: shell-style patterns, with a NUL between each two */
    bool frozen;             /* frozen: refuse every token */
    bool require_expiration; /* requireExpiration: refuse a token that never expires */
    int64_t max_age;         /* maxAge: in microseconds, or 0 for no limit */
    bool limits_groups;      /* allowedGroups: whether it was given; an empty list allows no extra group */
    struct buffer groups;    /* allowedGroups: with a NUL between each two */

    /* Only the join gate reads these, since a TokenReview names no node. */
    bool limits_node_names;     /* nodeNames: whether it was given; an empty list allows no name */
    struct buffer node_names;   /* nodeNames: valid node patterns, with a NUL between each two */
    bool require_node_name;     /* requireNodeName: refuse a token that is not bound to exactly one name */
    bool refuse_existing_nodes; /* refuseExistingNodes: the name of any Node is taken */
};

/* A policy never changes once it is built, so any thread may read it. */
struct policy {
    struct policy_rule *rules;
    size_t count;
};

/* Frees the policy, its array of rules and their buffers. It takes NULL. */
void policy_free(struct policy *policy);

/* Whether one of the rule's patterns matches the cluster's name. */
bool policy_rule_applies(const struct policy_rule *rule, const char *cluster);

/* REASON_OK, or the first refusal by a rule that matches the cluster. A NULL policy refuses nothing. */
MUST_CHECK enum reason policy_judge(const struct policy *policy, const char *cluster,
                                    const struct secret *secret, struct instant now);

/* Whether the rule, or every rule that matches the cluster, lets this token ask for this node's name. */
MUST_CHECK bool policy_rule_allows_node_name(const struct policy_rule *rule, const struct secret *secret,
                                             struct span name);
MUST_CHECK bool policy_allows_node_name(const struct policy *policy, const char *cluster,
                                        const struct secret *secret, struct span name);

/* Whether a rule that matches the cluster has refuseExistingNodes. */
MUST_CHECK bool policy_refuses_existing_nodes(const struct policy *policy, const char *cluster);
