/* The TokenReview codec, for authentication.k8s.io/v1 and v1beta1. Any thread may call these. */
#pragma once

#include "auth/authenticate.h"
#include "cache/decode/document.h"

#define REVIEW_BODY_LIMIT (2 * MIB)
#define REVIEW_PARSE_BUDGET (16 * MIB)

struct review {
    const char *api_version; /* static */
    struct span token;       /* lives until review_free, which wipes it */
    struct document document;
};

/* Free the review, whatever the result. */
MUST_CHECK bool review_decode(struct review *review, struct span body, struct problem *problem);

void review_free(struct review *review);

/* Each of these appends a whole reply. No reply has a spec or audiences, because echoing the audiences would
 * make the token valid for any of them. */
void review_encode_grant(const struct review *review, const struct secret *granted, struct buffer *out);
void review_encode_skip(const struct review *review, struct buffer *out);
void review_encode_failure(const struct review *review, const struct problem *cause, struct buffer *out);
