#include "server/cli/query/causes.h"

#include "auth/reason.h"
#include "server/cli/query/output.h"

/* A row that is named after a reason takes from auth/reason.c the words that it leaves out. */
static const struct cause causes[] = {
    {"cache-not-live", SUSPICION_BLOCKING,
     .meaning = "bootgate's copy of the cluster's tokens is not live, so reviews wait and may fail",
     .remedy = "Mend the cause shown; the node can then try again at once."},
    {"policy-frozen", .suspicion = SUSPICION_BLOCKING},

    /* Mistakes in making a token. tokencleaner removes these at once, so they seldom reach a review. */
    {"born-expired", SUSPICION_SEEN, .meaning = "it was already expired when it was made",
     .remedy = "Look for a slow clock where it was made, or a date copied from an example. Then make a new "
               "token.",
     .finding = "expired-when-made"},
    {"bad-expiration", SUSPICION_SEEN, .finding = "bad-expiration"},

    /* What a node presented. */
    {"wrong-secret", .suspicion = SUSPICION_POSSIBLE},
    {"not-bootstrap-token", SUSPICION_POSSIBLE, .meaning = "a real ID came with a malformed secret"},
    {"not-found", .suspicion = SUSPICION_POSSIBLE},

    /* What a kubelet asked the join gate for. */
    {"node-taken", .suspicion = SUSPICION_POSSIBLE},
    {"node-name", .suspicion = SUSPICION_POSSIBLE},
    {"policy-node-name", .suspicion = SUSPICION_POSSIBLE},
    {"bad-csr", .suspicion = SUSPICION_POSSIBLE},
    {"node-unreadable", .suspicion = SUSPICION_POSSIBLE},

    /* Tokens that don't work. */
    {"expired-and-deleted", SUSPICION_POSSIBLE, .meaning = "it expired, and its Secret was then deleted",
     .remedy = "Make a new token, with a --ttl that lasts until the machine has booted."},
    {"expired", .suspicion = SUSPICION_POSSIBLE},
    {"deleted", SUSPICION_POSSIBLE, .meaning = "its Secret was deleted before it expired",
     .remedy = "Make a new token. The API server's audit log says who deleted this one."},
    {"policy-no-expiration", .suspicion = SUSPICION_POSSIBLE},
    {"policy-max-age", .suspicion = SUSPICION_POSSIBLE},
    {"policy-group", .suspicion = SUSPICION_POSSIBLE},
    {"bad-groups", SUSPICION_POSSIBLE, .finding = "bad-groups"},
    {"no-auth-usage", SUSPICION_POSSIBLE, .finding = "bad-auth-usage"},
    {"wrong-id", SUSPICION_POSSIBLE, .finding = "wrong-id"},
    {"wrong-type", SUSPICION_POSSIBLE, .finding = "wrong-type"},
    {"deleting", .suspicion = SUSPICION_POSSIBLE},
    {"internal", SUSPICION_POSSIBLE, .finding = "unreadable"},
    {"unsigned", SUSPICION_POSSIBLE,
     .meaning = "it may not sign cluster-info, so `kubeadm join` stops before any review",
     .remedy = "Set usage-bootstrap-signing to \"true\", or join with --discovery-file."},
    {"no-usable-token", SUSPICION_POSSIBLE, .meaning = "the cluster has no token that would be granted",
     .remedy = "Make one with `kubeadm token create` or `bootgate token new`."},

    /* bootgate itself, and the way to it. */
    {"cache-stale", .suspicion = SUSPICION_POSSIBLE},
    {"cache-interrupted", .suspicion = SUSPICION_POSSIBLE},
    {"cache-syncing", .suspicion = SUSPICION_POSSIBLE},
    {"observe", SUSPICION_POSSIBLE,
     .meaning = "bootgate runs with --observe, so every review gets a skip, and the join gate only warns",
     .remedy = "Keep --enable-bootstrap-token-auth on, or restart bootgate without --observe."},
    {"reload-failed", SUSPICION_POSSIBLE,
     .meaning = "a changed file could not be loaded, so the change is not in force",
     .remedy = "Mend the file; bootgate then loads it by itself."},
    {"never-called", SUSPICION_POSSIBLE,
     .meaning = "the cluster's API server has not called since bootgate started",
     .remedy = "If a node got as far as \"Unauthorized\", check the API server's webhook with "
               "`bootgate doctor`."},

    {"admitted", SUSPICION_POSSIBLE,
     .meaning = "the join gate admitted its request, so its join may have failed later",
     .remedy = "Check that the request was approved and signed (`kubectl get csr`)."},
    {"granted", SUSPICION_POSSIBLE, .meaning = "it was granted, so its join may have failed later",
     .remedy = "Check RBAC (kubeadm binds only the group " KUBEADM_GROUP ") and CSR approval "
               "(`kubectl get csr`)."},

    /* This stays last, for cause_rank. */
    {"other", SUSPICION_POSSIBLE, .meaning = "this version of bootgate does not know the reason",
     .remedy = "Use the same version as the server."},
};

size_t cause_count(void)
{
    return COUNT_OF(causes);
}

struct cause cause_at(size_t rank)
{
    struct cause cause = causes[rank];
    enum reason reason;
    if (!reason_parse(span_of(cause.name), &reason))
        return cause;
    if (!cause.meaning)
        cause.meaning = reason_info(reason)->meaning;
    if (!cause.remedy)
        cause.remedy = reason_info(reason)->remedy;
    return cause;
}

size_t cause_rank(struct span name)
{
    size_t rank = 0;
    while (rank < COUNT_OF(causes) - 1 && !span_is(name, causes[rank].name))
        rank++;
    return rank;
}

const json_t *token_finding(const json_t *token, const char *code)
{
    const json_t *findings = json_member(token, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (span_is(json_text(json_array_get(findings, i), "code"), code))
            return json_array_get(findings, i);
    }
    return NULL;
}

struct span token_cause(const json_t *token)
{
    struct span reason = json_text(token, "reason");
    if (span_is(reason, "expired") && token_finding(token, "expired-when-made"))
        return SPAN("born-expired");
    if (!span_is(reason, "not-found") || !json_member(token, "deleted"))
        return reason;
    if (token_finding(token, "expired-when-made"))
        return SPAN("born-expired");
    if (token_finding(token, "bad-expiration"))
        return SPAN("bad-expiration");
    if (!json_member(token, "expires"))
        return SPAN("deleted");
    if (time_member(token, "expires").micros > time_member(token, "deleted").micros)
        return SPAN("deleted");
    return SPAN("expired-and-deleted");
}
