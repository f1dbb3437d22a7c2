/* What is kept in place of a token secret: a digest under a key that never leaves this process. */
#pragma once

#include "auth/base/span.h"

struct digest {
    unsigned char bytes[16];
};

/* Call once, before any thread starts. After that, any thread may call the others. */
MUST_CHECK bool digest_choose_key(void);

/* False if the secret is not 16 bytes long, or if memory has run out. */
MUST_CHECK bool digest_compute(struct span secret, struct digest *out);

/* It takes the same time whether or not they are equal. */
MUST_CHECK bool digest_equal(const struct digest *a, const struct digest *b);
