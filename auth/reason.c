#include "auth/reason.h"

#define NEW_TOKEN "Make a new token with `kubeadm token create` or `bootgate token new`."
#define SEE_STATUS "Mend the cause that `bootgate status` shows; the node can then try again at once."

static const struct reason_info reasons[REASON_COUNT] = {
    [REASON_INTERNAL] = {"internal", ANSWER_FAILURE, "its Secret can't be read",
                         "Mend the Secret; the findings or the server's log say how."},
    [REASON_CACHE_SYNCING] = {"cache-syncing", ANSWER_FAILURE, "the cluster's tokens are not listed yet",
                              SEE_STATUS},
    [REASON_CACHE_INTERRUPTED] = {"cache-interrupted", ANSWER_FAILURE,
                                  "the watch is broken, so only tokens known to be good are judged",
                                  SEE_STATUS},
    [REASON_CACHE_STALE] = {"cache-stale", ANSWER_FAILURE,
                            "the copy of the cluster's tokens is too old to trust", SEE_STATUS},
    [REASON_NOT_BOOTSTRAP_TOKEN] =
        {"not-bootstrap-token", ANSWER_SKIP, "it is not shaped like a bootstrap token",
         "Give the node the whole token: look for capitals, white space, or a copy that was cut short."},
    [REASON_NOT_FOUND] = {"not-found", ANSWER_SKIP, "kube-system has no bootstrap-token Secret with this ID",
                          "Check the cluster, and the Secret's name, namespace and type. " NEW_TOKEN},
    [REASON_DELETING] = {"deleting", ANSWER_SKIP,
                         "its Secret is being deleted, and only a finalizer holds it", NEW_TOKEN},
    [REASON_WRONG_TYPE] = {"wrong-type", ANSWER_SKIP,
                           "its Secret is not of type bootstrap.kubernetes.io/token",
                           "Make the Secret again with that type."},
    [REASON_WRONG_SECRET] = {"wrong-secret", ANSWER_SKIP,
                             "the half after the dot does not match token-secret",
                             "Check that the node has this very token, and that token-secret is just its 16 "
                             "characters."},
    [REASON_WRONG_ID] = {"wrong-id", ANSWER_SKIP, "token-id differs from the ID in its Secret's name",
                         "Set token-id to the last six characters of the name."},
    [REASON_EXPIRED] = {"expired", ANSWER_SKIP, "it has expired", NEW_TOKEN},
    [REASON_BAD_EXPIRATION] = {"bad-expiration", ANSWER_SKIP, "its expiration is not an RFC 3339 time",
                               "Write the expiration like 2030-01-01T00:00:00Z."},
    [REASON_NO_AUTH_USAGE] = {"no-auth-usage", ANSWER_SKIP, "usage-bootstrap-authentication is not \"true\"",
                              "If nodes are meant to join with it, set that key to exactly \"true\"."},
    [REASON_BAD_GROUPS] = {"bad-groups", ANSWER_SKIP, "an item of auth-extra-groups is not allowed",
                           "List only system:bootstrappers:NAME groups, with commas and no spaces."},
    [REASON_POLICY_FROZEN] = {"policy-frozen", ANSWER_SKIP, "policy has frozen this cluster",
                              "Ask bootgate's operator to lift `frozen` in the policy file."},
    [REASON_POLICY_MAX_AGE] = {"policy-max-age", ANSWER_SKIP,
                               "it is older than the policy's maxAge, or has no creationTimestamp",
                               NEW_TOKEN},
    [REASON_POLICY_NO_EXPIRATION] = {"policy-no-expiration", ANSWER_SKIP,
                                     "policy requires an expiration, and it has none",
                                     "Give it an expiration, or make a new token with a --ttl."},
    [REASON_POLICY_GROUP] =
        {"policy-group", ANSWER_SKIP, "it has a group that the policy does not allow",
         "Use only the policy's allowedGroups, or ask bootgate's operator to add the group."},
    [REASON_BAD_CSR] = {"bad-csr", ANSWER_SKIP, "its certificate request does not plainly name one node",
                        "Send one PEM block of DER whose only common name is system:node:NAME, where NAME is "
                        "a valid name for a Node."},
    [REASON_NODE_NAME] = {"node-name", ANSWER_SKIP, "it is not meant for a node of this name",
                          "Check the node's name against the token's bootgate/node-name annotation, or have "
                          "an administrator make a token with `bootgate token new --node NAME`."},
    [REASON_POLICY_NODE_NAME] =
        {"policy-node-name", ANSWER_SKIP,
         "policy does not allow the node's name, or requires a token made for that one name",
         "Use a name that the policy's nodeNames allow. Under requireNodeName, have an administrator make a "
         "token for that one name with `bootgate token new --node NAME`."},
    [REASON_NODE_TAKEN] =
        {"node-taken", ANSWER_SKIP, "it asks for the name of a Node that already exists",
         "Give the machine a name of its own. If it is that node, joining again, have an administrator "
         "delete the Node or make a new token with `bootgate token new --node NAME`."},
    [REASON_NODE_UNREADABLE] = {"node-unreadable", ANSWER_FAILURE,
                                "bootgate could not check whether the node's name is taken",
                                "The kubelet tries again by itself. If this lasts, have an administrator "
                                "check that bootgate can reach the API server and may get Nodes."},
    [REASON_OK] = {"ok", ANSWER_GRANT, "it passes every rule", ""},
};

const struct reason_info *reason_info(enum reason reason)
{
    return &reasons[reason];
}

bool reason_parse(struct span name, enum reason *out)
{
    for (size_t i = 0; i < REASON_COUNT; i++) {
        if (span_is(name, reasons[i].name)) {
            *out = (enum reason)i;
            return true;
        }
    }
    return false;
}

bool reason_is_gate_only(enum reason reason)
{
    return reason >= REASON_BAD_CSR && reason <= REASON_NODE_UNREADABLE;
}

const char *answer_name(enum answer answer)
{
    static const char *const names[] = {
        [ANSWER_FAILURE] = "failure", [ANSWER_SKIP] = "skip", [ANSWER_GRANT] = "grant"};
    return names[answer];
}
