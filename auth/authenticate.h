/* The decision: the built-in authenticator's rules in its order, then policy.
 * Any thread may call these, with a lister of its own. Nothing they return needs freeing. */
#pragma once

#include "auth/lister.h"
#include "auth/policy.h"

struct authenticator {
    struct secret_lister lister;
    const struct policy *policy; /* or NULL */
    const char *cluster;         /* the name that the policy's patterns are matched against */
};

/* user.h turns a grant into a user. A zeroed verdict is a failure. */
struct verdict {
    enum reason reason;           /* a grant is REASON_OK, and nothing else */
    token_id id;                  /* zero for a token of another shape */
    const struct secret *granted; /* on a grant, for its groups; borrowed from the lister */
};

/* bearer is the exact bytes that the client presented. */
MUST_CHECK struct verdict authenticate(const struct authenticator *authenticator, struct span bearer,
                                       struct instant now);

/* The reason that someone with the right secret would get. It grants nothing. */
MUST_CHECK enum reason authenticate_preview(const struct authenticator *authenticator, token_id id,
                                            struct instant now);

/* The same, for the join gate. On REASON_OK, *secret is the Secret that passed, borrowed from the lister. */
MUST_CHECK enum reason authenticate_by_id(const struct authenticator *authenticator, token_id id,
                                          struct instant now, const struct secret **secret);
