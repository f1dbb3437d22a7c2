/* SHA-256, for telling whether bytes are the same as before without keeping them.
 * Any thread may call these. The comparison is not in constant time. */
#pragma once

#include "auth/base/span.h"

struct fingerprint {
    unsigned char bytes[32];
};

/* False when memory has run out. */
MUST_CHECK bool fingerprint_of(struct span bytes, struct fingerprint *out);
bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b);
