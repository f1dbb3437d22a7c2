#include "auth/secret.h"

#include "auth/groups.h"
#include "auth/pattern.h"

_Static_assert(LONGEST_NODE_PATTERN <= UINT8_MAX, "node_pattern_size is one byte");

bool secret_read(const struct secret_fields *fields, struct secret *out, struct buffer *groups)
{
    *out = (struct secret){.id = token_id_of_secret_name(fields->name), .extra_groups = ""};

    /* Rule 3: the Secret is not being deleted. */
    out->not_deleting = !fields->has_deletion_timestamp;

    /* Rule 4: it has the type of a bootstrap token. The built-in also skips a Secret with no data here.
     * Such a Secret fails rule 5, which is a skip too. */
    out->type_right = span_is(fields->type, BOOTSTRAP_SECRET_TYPE);

    /* Rule 5: token-secret matches. A value of another shape can match no token that passed rule 1. */
    if (token_secret_valid(fields->token_secret)) {
        if (!digest_compute(fields->token_secret, &out->digest))
            return false;
        out->has_digest = true;
    }

    /* Rule 6: token-id matches. Rule 2 finds a Secret by the presented ID, so that is the ID in its name. */
    if (out->id != 0)
        out->id_right = token_id_parse(fields->token_id) == out->id;

    /* Rule 7: it has not expired. An empty expiration means never. One that can't be parsed counts as
     * expired. */
    out->never_expires = fields->expiration.size == 0;
    if (out->never_expires)
        out->expiration_valid = true;
    else
        out->expiration_valid = instant_parse(fields->expiration, &out->expires);

    /* Rule 8: it is meant for authentication. */
    out->may_authenticate = span_is(fields->usage_bootstrap_authentication, "true");

    /* Rule 9: every extra group is a bootstrappers group. */
    struct span bad_group;
    out->groups_valid = groups_valid(fields->auth_extra_groups, &bad_group);
    if (out->groups_valid)
        groups_normalize(fields->auth_extra_groups, groups);
    if (!buffer_ok(groups))
        return false;
    out->extra_groups = buffer_text(groups);

    /* The built-in ignores this one. A policy's maxAge needs it. */
    out->has_created = instant_parse(fields->creation_timestamp, &out->created);

    /* It ignores this one too, and so does secret_judge. A bad pattern is left empty, and matches no name. */
    out->any_node_name = !fields->has_node_annotation;
    if (node_pattern_valid(fields->node_annotation)) {
        out->node_pattern = fields->node_annotation.data;
        out->node_pattern_size = (uint8_t)fields->node_annotation.size;
    }

    out->readable = true;
    return true;
}

enum reason secret_judge(const struct secret *secret, const struct digest *presented, struct instant now)
{
    /* The built-in never meets such a Secret. It is an error and not a skip, since the token may be good. */
    if (!secret->readable)
        return REASON_INTERNAL;

    /* Rule 3 */
    if (!secret->not_deleting)
        return REASON_DELETING;

    /* Rule 4 */
    if (!secret->type_right)
        return REASON_WRONG_TYPE;

    /* Rule 5 */
    if (!secret->has_digest)
        return REASON_WRONG_SECRET;
    if (!digest_equal(presented, &secret->digest))
        return REASON_WRONG_SECRET;

    /* Rule 6 */
    if (!secret->id_right)
        return REASON_WRONG_ID;

    /* Rule 7 */
    if (!secret->expiration_valid)
        return REASON_BAD_EXPIRATION;
    if (secret_expiration_passed(secret, now))
        return REASON_EXPIRED;

    /* Rule 8 */
    if (!secret->may_authenticate)
        return REASON_NO_AUTH_USAGE;

    /* Rule 9 */
    if (!secret->groups_valid)
        return REASON_BAD_GROUPS;

    return REASON_OK;
}

bool secret_expiration_passed(const struct secret *secret, struct instant now)
{
    if (!secret->expiration_valid)
        return false;
    if (secret->never_expires)
        return false;
    /* As in the built-in, a token is already expired at the very instant of its expiration. */
    return now.micros >= secret->expires.micros;
}

struct span secret_node_pattern(const struct secret *secret)
{
    if (secret->node_pattern_size == 0)
        return SPAN("");
    return (struct span){secret->node_pattern, secret->node_pattern_size};
}
