/* All that bootgate keeps of a token's Secret, worked out once, when it arrives.
 * A record never changes, and is counted: any thread may hold and release one. */
#pragma once

#include "auth/secret.h"

#include <stdatomic.h>

struct record {
    struct secret facts; /* only record.c may set its pointers, which lead to the record's text */
    atomic_uint holders;
    unsigned line : 31;             /* in its manifest; zero for a Secret from an API server */
    bool meant_to_authenticate : 1; /* if not, its findings are only notes; it plays no part in a review */
};

/* Copies its arguments, and the node pattern of facts. The caller releases the result. NULL when memory has
 * run out. */
MUST_CHECK struct record *record_create(const struct secret *facts, struct span groups,
                                        struct span description, struct span findings);

/* If the two have equal text, record frees its own copy and uses the other's. Either may be released first.
 * Call it before any other thread can see record. */
void record_share_text(struct record *record, const struct record *other);

/* Each hold needs one release, and the last release frees the record. record_release takes NULL. */
struct record *record_hold(struct record *record);
void record_release(struct record *record);

/* These are borrowed from the record. */
struct span record_groups(const struct record *record); /* the extra ones: valid, sorted, comma-separated */
struct span record_description(const struct record *record);     /* printable */
struct span record_packed_findings(const struct record *record); /* read them with findings_next */

/* The bytes that the record would take if it shared nothing. */
size_t record_size(const struct record *record);

/* Whether both have the same ID and the same usable token-secret. */
bool record_same_token(const struct record *a, const struct record *b);
