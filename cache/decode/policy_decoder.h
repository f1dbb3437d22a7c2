/* Reads a policy file. */
#pragma once

#include "auth/base/problem.h"
#include "auth/policy.h"

/* The caller frees the result with policy_free. NULL with a problem. Any thread may call it. */
MUST_CHECK struct policy *policy_parse(struct span text, struct problem *problem);

/* The same, but it reads on where it can, and lends each mistake to the visitor. NULL if there was any. */
typedef void policy_mistake_visitor(void *context, const struct problem *mistake);
MUST_CHECK struct policy *policy_parse_reporting(struct span text, policy_mistake_visitor *report,
                                                 void *context);

#define POLICY_FORMAT_HELP                                                                           \
    "A policy file is YAML or JSON. Every rule that matches a cluster applies, and a rule can only " \
    "refuse:\n"                                                                                      \
    "\n"                                                                                             \
    "  rules:\n"                                                                                     \
    "    - clusters: [\"prod:*\"]      # shell-style patterns; the only required key\n"              \
    "      requireExpiration: true   # refuse a token that never expires\n"                          \
    "      maxAge: 24h               # since the Secret's creationTimestamp\n"                       \
    "      allowedGroups: [\"system:bootstrappers:kubeadm:default-node-token\"]\n"                   \
    "    - clusters: [\"prod:east\"]\n"                                                              \
    "      frozen: true              # refuse every token\n"                                         \
    "\n"                                                                                             \
    "Three more keys apply only at the join gate, to a kubelet's request for its certificate:\n"     \
    "\n"                                                                                             \
    "      nodeNames: [\"worker-*\"]   # the node's name must match one of these\n"                  \
    "      requireNodeName: true     # the token must name one node; a pattern won't do\n"           \
    "      refuseExistingNodes: true # a name is taken even if its Node is not Ready\n"              \
    "\n"                                                                                             \
    "Check one with `bootgate lint --policy FILE`.\n"
