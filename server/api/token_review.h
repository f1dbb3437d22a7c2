/* The TokenReview codec, for authentication.k8s.io/v1 and v1beta1. */
#pragma once

#include "auth/authenticate.h"
#include "cache/decode/document.h"
#include "server/api/envelope.h"

#define REVIEW_BODY_LIMIT (2 * MIB)

struct review {
    const char *api_version; /* static */
    struct span token;       /* lives until review_free, which wipes it */
    struct document document;
};

/* Free the review, whatever the result. */
MUST_CHECK bool review_decode(struct review *review, struct span body, struct problem *problem);

/* The same result, but quicker where the body has the envelope of the one before. The token may borrow the
 * body. */
MUST_CHECK bool review_decode_next(struct review *review, struct span body, struct envelope *envelope,
                                   struct problem *problem);
void review_free(struct review *review);

/* Each appends a whole reply. None has a spec or audiences: echoing those would fit a token to any audience.
 */
void review_encode_grant(const struct review *review, const struct secret *granted, struct buffer *out);
void review_encode_skip(const struct review *review, struct buffer *out);
void review_encode_failure(const struct review *review, const struct problem *cause, struct buffer *out);
