/* Why a review ended as it did: one table for headers, audit lines, metrics and explanations. */
#pragma once

#include "auth/base/span.h"

enum answer {
    ANSWER_FAILURE, /* bootgate can't say, as when the built-in returns an error */
    ANSWER_SKIP,    /* the token is not authenticated */
    ANSWER_GRANT,
};

enum reason {
    /* Failures. The first is zero, so that a zeroed verdict refuses. */
    REASON_INTERNAL,
    REASON_CACHE_SYNCING,
    REASON_CACHE_INTERRUPTED,
    REASON_CACHE_STALE,

    /* Skips by the built-in's rules, which authenticate.c numbers. */
    REASON_NOT_BOOTSTRAP_TOKEN, /* 1 */
    REASON_NOT_FOUND,           /* 2 */
    REASON_DELETING,            /* 3 */
    REASON_WRONG_TYPE,          /* 4 */
    REASON_WRONG_SECRET,        /* 5 */
    REASON_WRONG_ID,            /* 6 */
    REASON_EXPIRED,             /* 7 */
    REASON_BAD_EXPIRATION,      /* 7 */
    REASON_NO_AUTH_USAGE,       /* 8 */
    REASON_BAD_GROUPS,          /* 9 */

    /* Skips by an operator's policy. */
    REASON_POLICY_FROZEN,
    REASON_POLICY_MAX_AGE,
    REASON_POLICY_NO_EXPIRATION,
    REASON_POLICY_GROUP,

    /* Denials by the join gate, whose steps join.c numbers. No TokenReview ends with one. */
    REASON_BAD_CSR,          /* 2 */
    REASON_NODE_NAME,        /* 3 */
    REASON_POLICY_NODE_NAME, /* 3 */
    REASON_NODE_TAKEN,       /* 4 */
    REASON_NODE_UNREADABLE,  /* 4; a failure */

    /* The only grant. It stays last, for REASON_COUNT. */
    REASON_OK,
};
enum {
    REASON_COUNT = REASON_OK + 1
};

struct reason_info {
    const char *name; /* as in the X-Bootgate-Reason header */
    enum answer answer;
    const char *meaning; /* a clause about the token or its cluster */
    const char *remedy;  /* whole sentences */
};

/* Any thread may call these. What they return is static. */
const struct reason_info *reason_info(enum reason reason);
MUST_CHECK bool reason_parse(struct span name, enum reason *out);
bool reason_is_gate_only(enum reason reason); /* no TokenReview ends with it */
const char *answer_name(enum answer answer);
