/* The built-in authenticator's rules about a token's Secret.
 *
 * The built-in reads the Secret at every review. bootgate must not keep token-secret, so it works in two
 * steps: secret_read puts each field to its rule when the Secret arrives, and secret_judge goes through the
 * results at each review. Both follow the built-in's order, and use the rule numbers of authenticate.c.
 * Any thread may call them. */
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
    bool has_node_annotation; /* bootgate/node-name is there, even if it is empty */
    struct span node_annotation;
};

/* What is kept of those fields. Each flag is true only where its rule is met, so zeroed grants nothing. */
struct secret {
    token_id id;               /* from the Secret's name; zero if no lookup can reach it */
    bool readable;             /* false if it could not be decoded; then only id is set */
    bool not_deleting;         /* rule 3 */
    bool type_right;           /* rule 4 */
    bool has_digest;           /* rule 5: token-secret has the shape of a secret, and digest is set */
    bool id_right;             /* rule 6 */
    bool expiration_valid;     /* rule 7: never_expires is true, or expires is set */
    bool never_expires;        /* rule 7 */
    bool may_authenticate;     /* rule 8 */
    bool groups_valid;         /* rule 9 */
    bool has_created;          /* created is set; for policy */
    bool any_node_name;        /* it has no bootgate/node-name annotation; for the join gate */
    uint8_t node_pattern_size; /* zero unless that annotation is a valid pattern */
    struct digest digest;
    struct instant expires;
    struct instant created;
    const char *extra_groups; /* valid, sorted and comma-separated; borrowed */
    const char *node_pattern; /* borrowed; read it with secret_node_pattern */
};

/* out->extra_groups points into groups, which must be empty and which the caller frees.
 * out->node_pattern points into fields->node_annotation.
 * False only when memory has run out, or groups has reached its limit. */
MUST_CHECK bool secret_read(const struct secret_fields *fields, struct secret *out, struct buffer *groups);

/* REASON_OK, or the first rule that fails. presented is the digest of the half after the token's dot. */
MUST_CHECK enum reason secret_judge(const struct secret *secret, const struct digest *presented,
                                    struct instant now);

/* Whether its expiration is a time that has come. It is false for one that can't be parsed, so rule 7 also
 * needs expiration_valid. */
bool secret_expiration_passed(const struct secret *secret, struct instant now);

/* The annotation bootgate/node-name. It is empty where that is absent, or is not a valid pattern. */
struct span secret_node_pattern(const struct secret *secret);
