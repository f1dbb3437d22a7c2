#include "cache/fingerprint.h"

#include <openssl/evp.h>
#include <string.h>

bool fingerprint_of(struct span bytes, struct fingerprint *out)
{
    return EVP_Digest(bytes.data, bytes.size, out->bytes, NULL, EVP_sha256(), NULL) == 1;
}

bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}
