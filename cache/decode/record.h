/* All that bootgate keeps of a token's Secret, worked out once, when it arrives.
 * A record never changes, and is counted: any thread may hold and release one. */
#pragma once

#include "auth/secret.h"

#include <stdatomic.h>

struct record {
    struct secret facts;
    atomic_uint holders;
    unsigned line : 31;             /* in its manifest; zero for a Secret from an API server */
    bool meant_to_authenticate : 1; /* sets only how grave its findings are */
    struct record_text *text;       /* groups, description and findings */
};

/* The caller holds the result. NULL when memory has run out. */
MUST_CHECK struct record *record_create(const struct secret *facts, struct span groups,
                                        struct span description, struct span findings);

/* Tokens from one tool say the same things, so one copy can serve. Call before anyone else holds the record.
 */
void record_share_text(struct record *secret, const struct record *other);

struct record *record_hold(struct record *secret);
void record_release(struct record *secret); /* takes NULL */

struct span record_groups(const struct record *secret); /* the extra ones: valid, sorted, comma-separated */
struct span record_description(const struct record *secret); /* printable */
struct span record_packed_findings(const struct record *secret);
size_t record_size(const struct record *secret); /* as if it shared nothing */

/* Whether one token would open both. */
bool record_same_token(const struct record *a, const struct record *b);
