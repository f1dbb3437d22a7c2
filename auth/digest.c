#include "auth/digest.h"

#include "auth/token.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <string.h>

static unsigned char key[32];
static EVP_MD *sha256;

bool digest_choose_key(void)
{
    EVP_MD_free(sha256);
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    return sha256 && RAND_priv_bytes(key, sizeof key) == 1;
}

/* SHA-256(key, secret), truncated. The input has one fixed length, so HMAC's second pass would add nothing.
 */
bool digest_compute(struct span secret, struct digest *out)
{
    unsigned char input[sizeof key + TOKEN_SECRET_LENGTH];
    unsigned char hash[EVP_MAX_MD_SIZE];
    memcpy(input, key, sizeof key);
    memcpy(input + sizeof key, secret.data, TOKEN_SECRET_LENGTH);
    bool ok = EVP_Digest(input, sizeof input, hash, NULL, sha256, NULL) == 1;
    OPENSSL_cleanse(input, sizeof input);
    if (ok)
        memcpy(out->bytes, hash, sizeof out->bytes);
    return ok;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return CRYPTO_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}
