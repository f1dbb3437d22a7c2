/* Fresh keys and self-signed certificates. All of it lives until the test ends. */
#pragma once

#include "auth/base/span.h"

#define CERTIFICATE_EXPIRES "2099-01-01T00:00:00Z"

struct pair {
    const char *certificate; /* PEM, as is the key */
    const char *key;
    struct span der;
};

/* curve is a name like "P-256", or NULL for Ed25519. */
struct pair pair_create(const char *curve);

const char *base64_of(const char *text);
