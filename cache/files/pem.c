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
 * minutes. Each try is costly in OpenSSL 3.0, so the type of public_key goes first, unless that is NULL. */
static EVP_PKEY *decode_supported_key(const EVP_PKEY *public_key, const unsigned char *der, size_t size)
{
    static const char *const types[] = {"RSA", "EC", "ED25519"};
    size_t first = 0;
    for (size_t i = 0; public_key && i < COUNT_OF(types); i++) {
        if (EVP_PKEY_is_a(public_key, types[i]))
            first = i;
    }
    EVP_PKEY *key = NULL;
    for (size_t i = 0; i < COUNT_OF(types) && !key; i++)
        key = decode_key(types[(first + i) % COUNT_OF(types)], der, size);
    return key;
}

static EVP_PKEY *read_private_key(const EVP_PKEY *public_key, struct span pem, struct problem *problem)
{
    BIO *input = open_span(pem);
    unsigned char *der = NULL;
    long size = 0;
    EVP_PKEY *key = NULL;
    if (!input)
        goto out;
    if (!PEM_bytes_read_bio_secmem(&der, &size, NULL, PEM_STRING_EVP_PKEY, input, no_passphrase, NULL))
        goto out;
    key = decode_supported_key(public_key, der, (size_t)size);
out:
    if (!key)
        problem_set(problem, "it holds no whole, unencrypted PEM private key of type RSA, EC or Ed25519");
    ERR_clear_error();
    OPENSSL_secure_clear_free(der, (size_t)size);
    BIO_free(input);
    return key;
}

EVP_PKEY *pem_read_key(struct span pem, struct problem *problem)
{
    return read_private_key(NULL, pem, problem);
}

EVP_PKEY *pem_read_key_of(const X509 *certificate, struct span pem, struct problem *problem)
{
    EVP_PKEY *key = read_private_key(X509_get0_pubkey(certificate), pem, problem);
    if (!key)
        return NULL;
    if (X509_check_private_key(certificate, key) == 1)
        return key;
    problem_set(problem, "the key does not match the certificate");
    ERR_clear_error();
    EVP_PKEY_free(key);
    return NULL;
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

struct expiry pem_expiry(const STACK_OF(X509) * certificates)
{
    struct expiry expiry = {.earliest = {INT64_MAX}, .latest = {INT64_MIN}};
    for (int i = 0; i < sk_X509_num(certificates); i++) {
        struct instant expires = certificate_expiry(sk_X509_value(certificates, i));
        if (expires.micros < expiry.earliest.micros)
            expiry.earliest = expires;
        if (expires.micros > expiry.latest.micros)
            expiry.latest = expires;
    }
    return expiry;
}

bool pem_check_certificates(struct span pem, struct expiry *out, struct problem *problem)
{
    STACK_OF(X509) *certificates = pem_read_certificates(pem, problem);
    if (!certificates)
        return false;
    *out = pem_expiry(certificates);
    sk_X509_pop_free(certificates, X509_free);
    return true;
}

bool pem_check_key(struct span certificates, struct span key, struct problem *problem)
{
    X509 *leaf = pem_read_leaf(certificates, problem);
    if (!leaf)
        return false;
    EVP_PKEY *private_key = pem_read_key_of(leaf, key, problem);
    bool ok = private_key != NULL;
    EVP_PKEY_free(private_key);
    X509_free(leaf);
    return ok;
}

/* Moves what a memory BIO holds to the end of out. */
static bool drain_memory_bio(BIO *bio, struct buffer *out)
{
    int size = BIO_pending(bio);
    void *bytes = buffer_extend(out, (size_t)size);
    if (!bytes)
        return false;
    return BIO_read(bio, bytes, size) == size;
}

bool pem_write_certificates(const STACK_OF(X509) * certificates, struct buffer *out)
{
    BIO *pem = BIO_new(BIO_s_mem());
    bool ok = pem != NULL;
    for (int i = 0; ok && i < sk_X509_num(certificates); i++)
        ok = PEM_write_bio_X509(pem, sk_X509_value(certificates, i)) == 1;
    if (ok)
        ok = drain_memory_bio(pem, out);
    ERR_clear_error();
    BIO_free(pem);
    return ok;
}
