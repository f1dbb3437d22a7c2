/* Start reading here. "The built-in" is kube-apiserver's own bootstrap-token authenticator: the function
 * AuthenticateToken in Kubernetes' plugin/pkg/auth/authenticator/token/bootstrap/bootstrap.go.
 * It makes nine checks, and so does this folder, in the same order:
 *
 *   Rule                                          In the built-in        Here
 *   1. The token has the right shape.             ParseToken             token.c
 *   2. kube-system has a Secret for its ID.       lister.Get             judge_lookup, below
 *   3. The Secret is not being deleted.           DeletionTimestamp      secret.c
 *   4. It has the bootstrap-token type.           Type                   secret.c
 *   5. token-secret matches.                      ConstantTimeCompare    secret.c, digest.c
 *   6. token-id matches.                          GetData                secret.c
 *   7. It has not expired.                        HasExpired             secret.c, base/instant.c
 *   8. usage-bootstrap-authentication is "true".  GetData                secret.c
 *   9. The extra groups are valid.                GetGroups              secret.c, groups.c
 *
 * The built-in returns a response, a bare false or an error. reason.c calls these grant, skip and failure.
 * A rule that fails is a skip, and a lookup error other than NotFound is a failure.
 *
 * On a grant, user.c gives the user's name and groups.
 *
 * bootgate adds two things. An operator's policy may refuse after rule 9 (policy.c). And where the built-in
 * trusts its copy of the Secrets however old it is, our lister says how far its copy can be trusted
 * (lister.h). */
#include "auth/authenticate.h"

static enum reason judge_secret_and_policy(const struct authenticator *authenticator,
                                           const struct secret *secret, const struct digest *presented,
                                           struct instant now)
{
    /* A lister that reports a find must give the Secret. */
    if (!secret)
        return REASON_INTERNAL;

    /* Rules 3 to 9 */
    enum reason reason = secret_judge(secret, presented, now);
    if (reason != REASON_OK)
        return reason;

    return policy_judge(authenticator->policy, authenticator->cluster, secret, now);
}

/* Whatever reason a lister gives for an error, the answer is a failure. */
static enum reason failure_of(const struct lookup *lookup)
{
    if (reason_info(lookup->failure)->answer != ANSWER_FAILURE)
        return REASON_INTERNAL;
    if (reason_is_gate_only(lookup->failure))
        return REASON_INTERNAL;
    return lookup->failure;
}

/* Rule 2 */
static enum reason judge_lookup(const struct authenticator *authenticator, const struct lookup *lookup,
                                const struct digest *presented, struct instant now)
{
    switch (lookup->outcome) {
    case LOOKUP_NOT_FOUND:
        return REASON_NOT_FOUND;
    case LOOKUP_FOUND:
        return judge_secret_and_policy(authenticator, lookup->secret, presented, now);
    case LOOKUP_FOUND_OUTDATED:
        /* Only a current copy may cause a skip, since the API server may remember one. If this older version
         * fails a rule, the Secret may have been corrected since, so the answer is a failure. */
        if (judge_secret_and_policy(authenticator, lookup->secret, presented, now) == REASON_OK)
            return REASON_OK;
        return failure_of(lookup);
    case LOOKUP_ERROR:
        break;
    }
    return failure_of(lookup);
}

struct verdict authenticate(const struct authenticator *authenticator, struct span bearer, struct instant now)
{
    /* Rule 1 */
    struct token token;
    if (!token_parse(bearer, &token))
        return (struct verdict){.reason = REASON_NOT_BOOTSTRAP_TOKEN};

    /* The digest comes before the lookup, so that an unknown ID costs about as much as a known one. */
    struct digest presented;
    if (!digest_compute(token.secret, &presented))
        return (struct verdict){.reason = REASON_INTERNAL, .id = token.id};

    struct lookup lookup = authenticator->lister.get(authenticator->lister.context, token.id);
    enum reason reason = judge_lookup(authenticator, &lookup, &presented, now);
    if (reason != REASON_OK)
        return (struct verdict){.reason = reason, .id = token.id};

    /* This is the only statement that grants. */
    return (struct verdict){.reason = REASON_OK, .id = token.id, .granted = lookup.secret};
}

enum reason authenticate_by_id(const struct authenticator *authenticator, token_id id, struct instant now,
                               const struct secret **secret)
{
    struct lookup lookup = authenticator->lister.get(authenticator->lister.context, id);

    /* Presenting the stored digest passes rule 5, if the Secret has a token-secret that anyone could match.
     */
    struct digest right = {0};
    if (lookup.secret)
        right = lookup.secret->digest;
    *secret = lookup.secret;
    return judge_lookup(authenticator, &lookup, &right, now);
}

enum reason authenticate_preview(const struct authenticator *authenticator, token_id id, struct instant now)
{
    const struct secret *unused;
    return authenticate_by_id(authenticator, id, now, &unused);
}
