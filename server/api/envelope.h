/* A shortcut for decoding TokenReviews. An API server sends the same bytes, the envelope, around every token.
 * Once an envelope has been parsed, a body that repeats it needs no parser: what lies inside is the token.
 * Every other body goes to review_decode.
 *
 * This saves about 2.4 of the 2.5 microseconds that a decode takes. tests/server/api/envelope_test.c and
 * tests/fuzz/review.c check that the result is always that of review_decode. */
#pragma once

#include "server/api/token_review.h"

/* Keep one for each connection, and wipe it when that closes. A zeroed envelope matches no body. */
struct envelope {
    bool has_seen_a_body;
    const char *api_version; /* static */
    size_t before_size;
    size_t after_size;
    char bytes[480]; /* the bytes before the token, then those after it */
};

/* Gives the same result as review_decode, and from the second call on remembers the body's envelope. The
 * token may point into the body. Only one thread at a time may use an envelope. */
MUST_CHECK bool review_decode_next(struct review *review, struct span body, struct envelope *envelope,
                                   struct problem *problem);
