#include "cache/files/pem.h"

#include <openssl/decoder.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

static BIO *open_span(struct span span)
{
    return BIO_new_mem_buf(span.data, (int)span.size);
}

/* A date that can't be read counts as long past. */
static struct instant certificate_expiry(const X509 *certificate)
{
    struct tm time = {0};
    if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time) != 1)
        return (struct instant){0};
    return (struct instant){timegm(&time) * SECOND};
}

/* Without this callback, OpenSSL would ask the terminal for a passphrase. It fails instead of giving an empty
 * one, because OpenSSL would then run a key derivation whose cost the file chooses. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int no_passphrase(char *out, int size, int writing, void *context)
{
    (void)out, (void)size, (void)writing, (void)context;
    return -1;
}

static bool append_certificates(BIO *input, STACK_OF(X509) * certificates, struct problem *problem)
{
    for (;;) {
        X509 *certificate = PEM_read_bio_X509(input, NULL, no_passphrase, NULL);
        if (!certificate)
            break;
        if (sk_X509_push(certificates, certificate) <= 0) {
            X509_free(certificate);
            return problem_no_memory(problem);
        }
    }
    /* OpenSSL reports a clean end of the input as a failure to find another BEGIN line. */
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return problem_set(problem, "PEM certificate %d is damaged or cut short",
                           sk_X509_num(certificates) + 1);
    if (sk_X509_num(certificates) == 0)
        return problem_set(problem, "it holds no PEM certificate");
    return true;
}

STACK_OF(X509) * pem_read_certificates(struct span pem, struct problem *problem)
{
    ERR_clear_error();
    BIO *input = open_span(pem);
    STACK_OF(X509) *certificates = sk_X509_new_null();
    bool ok = false;
    if (!input || !certificates)
        problem_no_memory(problem);
    else
        ok = append_certificates(input, certificates, problem);
    ERR_clear_error();
    BIO_free(input);
    if (!ok) {
        sk_X509_pop_free(certificates, X509_free);
        return NULL;
    }
    return certificates;
}

static EVP_PKEY *decode_key(const char *type, const unsigned char *der, size_t size)
{
    EVP_PKEY *key = NULL;
    OSSL_DECODER_CTX *decoder =
        OSSL_DECODER_CTX_new_for_pkey(&key, "DER", NULL, type, EVP_PKEY_KEYPAIR, NULL, NULL);
    if (decoder)
        (void)OSSL_DECODER_from_data(decoder, &der, &size);
    OSSL_DECODER_CTX_free(decoder);
    return key;
}

/* Only the key types that Kubernetes accepts are tried. Decoding a crafted key of another type can take
 * minutes. */
EVP_PKEY *pem_read_key(struct span pem, struct problem *problem)
{
    static const char *const types[] = {"RSA", "EC", "ED25519"};
    BIO *input = open_span(pem);
    unsigned char *der = NULL;
    long size = 0;
    EVP_PKEY *key = NULL;
    if (!input)
        goto out;
    if (!PEM_bytes_read_bio_secmem(&der, &size, NULL, PEM_STRING_EVP_PKEY, input, no_passphrase, NULL))
        goto out;
    for (size_t i = 0; i < COUNT_OF(types) && !key; i++)
        key = decode_key(types[i], der, (size_t)size);
out:
    if (!key)
        problem_set(problem, "it holds no whole, unencrypted PEM private key of type RSA, EC or Ed25519");
    ERR_clear_error();
    OPENSSL_secure_clear_free(der, (size_t)size);
    BIO_free(input);
    return key;
}

X509 *pem_read_leaf(struct span pem, struct problem *problem)
{
    STACK_OF(X509) *certificates = pem_read_certificates(pem, problem);
    if (!certificates)
        return NULL;
    X509 *leaf = sk_X509_shift(certificates);
    sk_X509_pop_free(certificates, X509_free);
    return leaf;
}

bool pem_check_certificates(struct span pem, struct expiry *out, struct problem *problem)
{
    STACK_OF(X509) *certificates = pem_read_certificates(pem, problem);
    if (!certificates)
        return false;
    *out = (struct expiry){.earliest = {INT64_MAX}, .latest = {INT64_MIN}};
    for (int i = 0; i < sk_X509_num(certificates); i++) {
        struct instant expires = certificate_expiry(sk_X509_value(certificates, i));
        if (expires.micros < out->earliest.micros)
            out->earliest = expires;
        if (expires.micros > out->latest.micros)
            out->latest = expires;
    }
    sk_X509_pop_free(certificates, X509_free);
    return true;
}

bool pem_check_key(struct span certificates, struct span key, struct problem *problem)
{
    X509 *leaf = pem_read_leaf(certificates, problem);
    if (!leaf)
        return false;
    bool ok = false;
    EVP_PKEY *private_key = pem_read_key(key, problem);
    if (!private_key)
        goto out;
    if (X509_check_private_key(leaf, private_key) != 1) {
        problem_set(problem, "the key does not match the certificate");
        goto out;
    }
    ok = true;
out:
    ERR_clear_error();
    EVP_PKEY_free(private_key);
    X509_free(leaf);
    return ok;
}
