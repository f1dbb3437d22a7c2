#include "auth/digest.h"

#include "auth/token.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <string.h>

/* Both are set before any thread starts, and only read afterwards. */
static unsigned char key[32];
static EVP_MD *sha256;

bool digest_choose_key(void)
{
    EVP_MD_free(sha256);
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    if (!sha256)
        return false;
    return RAND_priv_bytes(key, sizeof key) == 1;
}

/* The digest is the first 16 bytes of SHA-256 over the key and then the secret. HMAC would add nothing: the
 * input has one fixed length, so there is no length extension to prevent. */
bool digest_compute(struct span secret, struct digest *out)
{
    if (secret.size != TOKEN_SECRET_LENGTH)
        return false;

    unsigned char input[sizeof key + TOKEN_SECRET_LENGTH];
    memcpy(input, key, sizeof key);
    memcpy(input + sizeof key, secret.data, TOKEN_SECRET_LENGTH);

    unsigned char hash[EVP_MAX_MD_SIZE];
    int result = EVP_Digest(input, sizeof input, hash, NULL, sha256, NULL);
    OPENSSL_cleanse(input, sizeof input);
    if (result != 1)
        return false;
    memcpy(out->bytes, hash, sizeof out->bytes);
    return true;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return CRYPTO_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}
