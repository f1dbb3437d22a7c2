/* The built-in authenticator's rules about a token's Secret.
 *
 * The built-in reads the Secret at every review. bootgate must not keep token-secret, so it works in two
 * steps: secret_read puts each field to its rule when the Secret arrives, and secret_judge goes through the
 * results at each review. Both follow the built-in's order, and use the rule numbers of authenticate.c. */
#pragma once

#include "auth/base/buffer.h"
#include "auth/base/instant.h"
#include "auth/digest.h"
#include "auth/reason.h"
#include "auth/token.h"

/* The fields of a Secret in kube-system, as exact bytes. One that is missing is empty, as it is in Go. */
struct secret_fields {
    struct span name;
    struct span creation_timestamp;
    bool has_deletion_timestamp;
    struct span type;
    struct span token_secret;
    struct span token_id;
    struct span expiration;
    struct span usage_bootstrap_authentication;
    struct span auth_extra_groups;
};

/* What is kept of those fields. Each flag is true only where its rule is met, so zeroed grants nothing. */
struct secret {
    token_id id;   /* from the Secret's name; zero where no lookup can reach it */
    bool readable; /* false for a Secret that could not be decoded, which has no other fact but its ID */
    bool not_deleting;
    bool type_right;
    bool has_digest;
    bool id_right;
    bool expiration_valid;
    bool never_expires;
    bool may_authenticate;
    bool groups_valid;
    bool has_created;
    struct digest digest;
    struct instant expires;
    struct instant created;
    const char *extra_groups; /* valid, sorted and comma-separated; borrowed */
};

/* out->extra_groups points into groups, which must be empty. False only when memory has run out. */
MUST_CHECK bool secret_read(const struct secret_fields *fields, struct secret *out, struct buffer *groups);

/* REASON_OK, or the first rule that fails. presented is the digest of the half after the token's dot. */
MUST_CHECK enum reason secret_judge(const struct secret *secret, const struct digest *presented,
                                    struct instant now);

bool secret_expired(const struct secret *secret, struct instant now);
