/* Why a review ended as it did: one table for headers, audit lines, metrics and explanations. */
#pragma once

#include "auth/base/span.h"

enum answer {
    ANSWER_FAILURE,
    ANSWER_SKIP,
    ANSWER_GRANT,
};

enum reason {
    REASON_INTERNAL, /* zero, so that a zeroed verdict refuses */
    REASON_CACHE_SYNCING,
    REASON_CACHE_INTERRUPTED,
    REASON_CACHE_STALE,
    REASON_NOT_BOOTSTRAP_TOKEN,
    REASON_NOT_FOUND,
    REASON_DELETING,
    REASON_WRONG_TYPE,
    REASON_WRONG_SECRET,
    REASON_WRONG_ID,
    REASON_EXPIRED,
    REASON_BAD_EXPIRATION,
    REASON_NO_AUTH_USAGE,
    REASON_BAD_GROUPS,
    REASON_POLICY_FROZEN,
    REASON_POLICY_MAX_AGE,
    REASON_POLICY_NO_EXPIRATION,
    REASON_POLICY_GROUP,
    REASON_OK,
};
enum {
    REASON_COUNT = REASON_OK + 1
};

struct reason_info {
    const char *name;
    enum answer answer;
    const char *meaning;
    const char *remedy;
};

const struct reason_info *reason_info(enum reason reason);
MUST_CHECK bool reason_parse(struct span name, enum reason *out);
const char *answer_name(enum answer answer);
