/* What is wrong or risky about a Secret, in words. lint, the inventory and the log all read these.
 * No finding affects a review. Any thread may call these functions. */
#pragma once

#include "auth/base/buffer.h"
#include "cache/decode/record.h"

enum severity {
    SEVERITY_NOTE,
    SEVERITY_WARNING,
    SEVERITY_ERROR, /* a token that is meant to authenticate cannot, or cannot pass the join gate */
};

enum finding_code {
    FINDING_UNREADABLE,
    FINDING_UNQUOTED_VALUE,
    FINDING_DUPLICATE_ID,
    FINDING_WRONG_NAME,
    FINDING_WRONG_NAMESPACE,
    FINDING_WRONG_TYPE,
    FINDING_DELETING,
    FINDING_STRAY_WHITESPACE,
    FINDING_BAD_SECRET,
    FINDING_WRONG_ID,
    FINDING_BAD_EXPIRATION,
    FINDING_EXPIRED_WHEN_MADE,
    FINDING_EXPIRED,
    FINDING_BAD_AUTH_USAGE,
    FINDING_NO_AUTH_USAGE,
    FINDING_BAD_GROUPS,
    FINDING_BAD_NODE_NAME,
    FINDING_NEVER_EXPIRES,
    FINDING_NO_SIGNING_USAGE,
    FINDING_SHARED_TOKEN,
    FINDING_MISSPELT_REQUIRED_KEY,
    FINDING_MISSPELT_KEY,

    /* Only lint reports these. */
    FINDING_NO_NAMESPACE,
    FINDING_NO_TOKEN,
    FINDING_SUBFOLDER,
    FINDING_LINKED_FOLDER,
    FINDING_POLICY_AS_MANIFEST,
    FINDING_BAD_POLICY,
    FINDING_NO_RULE,
    FINDING_POLICY_REFUSES,
    FINDING_POLICY_MAY_REFUSE,
};

struct finding {
    enum finding_code code;
    const char *name;
    enum severity severity;
    unsigned line;
    char message[640]; /* printable */
};

/* detail is printable, and completes the code's sentence. */
struct finding finding_make(enum finding_code code, unsigned line, const char *detail);
const char *severity_name(enum severity severity);

/* Appends a finding in the compact form that a record keeps. The caller checks buffer_ok. */
void findings_pack(struct buffer *packed, enum finding_code code, unsigned line, const char *detail);

/* Steps through the findings that hold at a time. *cursor starts at 0. False when none is left. */
bool findings_next(const struct record *record, struct instant now, size_t *cursor, struct finding *out);
