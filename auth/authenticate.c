#include "auth/authenticate.h"

static enum reason judge_secret(const struct authenticator *authenticator, const struct secret *secret,
                                bool digest_matches, struct instant now)
{
    if (!secret || !secret->facts.readable)
        return REASON_INTERNAL;
    const struct secret_facts *facts = &secret->facts;
    if (!facts->not_deleting)
        return REASON_DELETING;
    if (!facts->type_right)
        return REASON_WRONG_TYPE;
    if (!facts->has_digest || !digest_matches)
        return REASON_WRONG_SECRET;
    if (!facts->id_right)
        return REASON_WRONG_ID;
    if (!facts->expiration_valid)
        return REASON_BAD_EXPIRATION;
    if (secret_expired(secret, now))
        return REASON_EXPIRED;
    if (!facts->may_authenticate)
        return REASON_NO_AUTH_USAGE;
    if (!facts->groups_valid)
        return REASON_BAD_GROUPS;
    return policy_judge(authenticator->policy, authenticator->cluster, secret, now);
}

/* Whatever a lister puts in its result, an error comes out as a failure. */
static enum reason failure_of(const struct lookup *lookup)
{
    return reason_info(lookup->failure)->answer == ANSWER_FAILURE ? lookup->failure : REASON_INTERNAL;
}

static enum reason judge_lookup(const struct authenticator *authenticator, const struct lookup *lookup,
                                bool digest_matches, struct instant now)
{
    switch (lookup->outcome) {
    case LOOKUP_FOUND:
        return judge_secret(authenticator, lookup->secret, digest_matches, now);
    case LOOKUP_FOUND_EARLIER:
        if (judge_secret(authenticator, lookup->secret, digest_matches, now) == REASON_OK)
            return REASON_OK;
        break;
    case LOOKUP_NOT_FOUND:
        return REASON_NOT_FOUND;
    case LOOKUP_ERROR:
        break;
    }
    return failure_of(lookup);
}

struct verdict authenticate(const struct authenticator *authenticator, struct span bearer, struct instant now)
{
    struct token token;
    if (!token_parse(bearer, &token))
        return (struct verdict){.reason = REASON_NOT_BOOTSTRAP_TOKEN};
    struct digest presented;
    if (!digest_compute(token.secret, &presented))
        return (struct verdict){.reason = REASON_INTERNAL, .id = token.id};

    /* An unknown ID costs the same digest and comparison as a known one. */
    static const struct digest dummy;
    struct lookup lookup = authenticator->lister.get(authenticator->lister.context, token.id);
    bool digest_matches = digest_equal(&presented, lookup.secret ? &lookup.secret->facts.digest : &dummy);

    struct verdict verdict = {.reason = judge_lookup(authenticator, &lookup, digest_matches, now),
                              .id = token.id};
    if (verdict.reason == REASON_OK)
        verdict.granted = lookup.secret;
    else
        secret_release(lookup.secret);
    return verdict;
}

void verdict_release(struct verdict *verdict)
{
    secret_release(verdict->granted);
    *verdict = (struct verdict){0};
}

enum reason authenticate_preview(const struct authenticator *authenticator, token_id id, struct instant now)
{
    struct lookup lookup = authenticator->lister.get(authenticator->lister.context, id);
    enum reason reason = judge_lookup(authenticator, &lookup, true, now);
    secret_release(lookup.secret);
    return reason;
}
