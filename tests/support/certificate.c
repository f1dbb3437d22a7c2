#include "support/certificate.h"

#include "support/suite.h"

#include <openssl/pem.h>

static struct span drain(BIO *memory)
{
    size_t size = BIO_ctrl_pending(memory);
    char *bytes = (char *)repeated(" ", size);
    EXPECT(BIO_read(memory, bytes, (int)size) > 0);
    return (struct span){bytes, size};
}

struct pair pair_create(const char *curve)
{
    EVP_PKEY *key =
        curve ? EVP_PKEY_Q_keygen(NULL, NULL, "EC", curve) : EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    BIO *memory = BIO_new(BIO_s_mem());
    EXPECT(key && certificate && memory && X509_set_pubkey(certificate, key) &&
           ASN1_TIME_set_string(X509_getm_notBefore(certificate), "20200101000000Z") &&
           ASN1_TIME_set_string(X509_getm_notAfter(certificate), "20990101000000Z") &&
           X509_sign(certificate, key, curve ? EVP_sha256() : NULL));
    struct pair pair;
    EXPECT(PEM_write_bio_X509(memory, certificate));
    pair.certificate = drain(memory).data;
    EXPECT(PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL));
    pair.key = drain(memory).data;
    EXPECT(i2d_X509_bio(memory, certificate));
    pair.der = drain(memory);
    BIO_free(memory);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return pair;
}

const char *base64_of(const char *text)
{
    char *out = (char *)repeated("    ", strlen(text) / 3 + 1);
    EVP_EncodeBlock((unsigned char *)out, (const unsigned char *)text, (int)strlen(text));
    return out;
}
