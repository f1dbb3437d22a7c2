/* What is kept in place of a token secret: a digest under a key that never leaves this process. */
#pragma once

#include "auth/base/span.h"

struct digest {
    unsigned char bytes[16];
};

/* Call once, before any thread starts. */
MUST_CHECK bool digest_choose_key(void);

/* secret has passed token_secret_valid. */
MUST_CHECK bool digest_compute(struct span secret, struct digest *out);

/* Constant time. */
MUST_CHECK bool digest_equal(const struct digest *a, const struct digest *b);
