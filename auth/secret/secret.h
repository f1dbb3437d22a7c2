/* All that bootgate keeps of a token's Secret, worked out once, when it arrives.
 * A record never changes, and is counted: any thread may hold and release one. */
#pragma once

#include "auth/digest.h"
#include "auth/text/instant.h"
#include "auth/token.h"

#include <stdatomic.h>

/* Each is true only where its rule is met, so a zeroed record grants nothing. */
struct secret_facts {
    token_id id;   /* from the name; zero where no lookup can reach it, by its name or namespace */
    unsigned line; /* in its manifest; zero off the wire */
    struct digest digest;
    struct instant expires;
    struct instant created;
    bool readable;
    bool not_deleting;
    bool type_right;
    bool has_digest; /* token-secret is one that a token could hold */
    bool id_right;
    bool expiration_valid;
    bool never_expires;
    bool may_authenticate;
    bool groups_valid;
    bool has_created;
    bool meant_to_authenticate; /* sets only how grave its findings are */
};

struct secret {
    struct secret_facts facts;
    atomic_uint holders;
    struct secret_text *text; /* groups, description and findings */
};

/* The caller holds the result. NULL when memory has run out. */
MUST_CHECK struct secret *secret_create(const struct secret_facts *facts, struct span groups,
                                        struct span description, struct span findings);

/* Tokens from one tool say the same things, so one copy can serve. Call before anyone else holds the record.
 */
void secret_share_text(struct secret *secret, const struct secret *other);

struct secret *secret_hold(struct secret *secret);
void secret_release(struct secret *secret); /* takes NULL */

struct span secret_groups(const struct secret *secret); /* the extra ones: valid, sorted, comma-separated */
struct span secret_description(const struct secret *secret); /* printable */
struct span secret_packed_findings(const struct secret *secret);
size_t secret_size(const struct secret *secret); /* as if it shared nothing */
bool secret_expired(const struct secret *secret, struct instant now);

/* Whether one token would open both. */
bool secret_same_token(const struct secret *a, const struct secret *b);
