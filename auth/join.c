/* The join gate's four steps, in order:
 *
 *   1. The token passes every rule and the policy now.         authenticate.c
 *   2. A kubelet's request names exactly one node.             requested_node_name
 *   3. The token's annotation and the policy allow that name.  judge_node_name
 *   4. The name is not taken, or the token was made for it.    judge_existing_node
 *
 * The token's secret is not checked here. Whoever authenticated the user did that. */
#include "auth/join.h"

#include "auth/base/dns.h"
#include "auth/pattern.h"
#include "auth/user.h"

/* Step 2. Returns the empty span unless the only common name is system:node:NAME, and NAME is valid. */
static struct span requested_node_name(const struct csr_subject *subject)
{
    if (!subject->readable)
        return SPAN("");
    /* Of several common names, Go's signer takes the last. No kubelet sends more than one. */
    if (subject->common_name_count != 1)
        return SPAN("");

    struct span name = subject->common_name;
    if (!span_take_prefix(&name, NODE_USER_PREFIX))
        return SPAN("");
    if (!dns_subdomain_valid(name))
        return SPAN("");
    return name;
}

/* Step 3 */
static enum reason judge_node_name(const struct authenticator *authenticator, const struct secret *secret,
                                   struct span name)
{
    if (!secret->any_node_name) {
        if (!node_pattern_matches(secret_node_pattern(secret), name))
            return REASON_NODE_NAME;
    }
    if (!policy_allows_node_name(authenticator->policy, authenticator->cluster, secret, name))
        return REASON_POLICY_NODE_NAME;
    return REASON_OK;
}

/* A worker that is not Ready is not taken, since a kubelet whose certificate has expired bootstraps again. */
static bool node_is_taken(const struct authenticator *authenticator, const struct node *node)
{
    if (node->ready)
        return true;
    if (node->control_plane)
        return true;
    return policy_refuses_existing_nodes(authenticator->policy, authenticator->cluster);
}

/* An administrator allows a rejoin by making a token for that very name while the Node exists. The token
 * that the node first joined with is older than the Node, so a leaked copy of that one does not qualify. */
static bool token_allows_rejoin(const struct secret *secret, struct span name, const struct node *node)
{
    if (!span_equal(secret_node_pattern(secret), name))
        return false;
    /* If either time is unknown, so is their order. */
    if (!secret->has_created)
        return false;
    if (node->created.micros == 0)
        return false;
    return secret->created.micros > node->created.micros;
}

/* Step 4 */
static enum reason judge_existing_node(const struct authenticator *authenticator, const struct secret *secret,
                                       struct span name, const struct node *node)
{
    if (node->outcome == NODE_NOT_FOUND)
        return REASON_OK;
    if (node->outcome == NODE_NO_API_SERVER)
        return REASON_OK;
    if (node->outcome != NODE_FOUND)
        return REASON_NODE_UNREADABLE;

    if (!node_is_taken(authenticator, node))
        return REASON_OK;
    if (token_allows_rejoin(secret, name, node))
        return REASON_OK;
    return REASON_NODE_TAKEN;
}

struct join_verdict join_judge(const struct authenticator *authenticator, const struct join_request *request,
                               const struct node *node, struct instant now)
{
    /* Everyone else, such as a node that renews its certificate, is left to the API server's own rules. */
    struct span id_text = request->user_name;
    if (!span_take_prefix(&id_text, USER_NAME_PREFIX))
        return (struct join_verdict){.reason = REASON_OK, .node_name = SPAN("")};

    /* The name is read first, so that a denial at any step can say what was asked for. */
    struct join_verdict verdict = {.id = token_id_parse(id_text), .node_name = SPAN("")};
    bool for_kubelet = span_is(request->signer_name, KUBELET_CLIENT_SIGNER);
    if (for_kubelet)
        verdict.node_name = requested_node_name(&request->subject);

    /* Step 1 */
    if (verdict.id == 0) {
        verdict.reason = REASON_NOT_BOOTSTRAP_TOKEN;
        return verdict;
    }
    const struct secret *secret;
    verdict.reason = authenticate_by_id(authenticator, verdict.id, now, &secret);
    if (verdict.reason != REASON_OK)
        return verdict;

    /* Kubernetes approves no other signer's request by itself, so those are left to their own approvers. */
    if (!for_kubelet)
        return verdict;

    /* Step 2 */
    if (verdict.node_name.size == 0) {
        verdict.reason = REASON_BAD_CSR;
        return verdict;
    }

    /* Step 3 */
    verdict.reason = judge_node_name(authenticator, secret, verdict.node_name);
    if (verdict.reason != REASON_OK)
        return verdict;

    /* Step 4 */
    verdict.reason = judge_existing_node(authenticator, secret, verdict.node_name, node);
    verdict.needs_node = node->outcome == NODE_NOT_ASKED_FOR_YET;
    return verdict;
}
