#include "cache/files/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

static BIO *open_span(struct span span)
{
    return BIO_new_mem_buf(span.data, (int)span.size);
}

static struct instant certificate_expiry(const X509 *certificate)
{
    struct tm time = {0};
    if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time) != 1)
        return (struct instant){0};
    return (struct instant){timegm(&time) * SECOND};
}

/* The empty passphrase in these two keeps OpenSSL from asking the terminal. */
STACK_OF(X509) * pem_read_certificates(struct span pem, struct problem *problem)
{
    ERR_clear_error();
    BIO *input = open_span(pem);
    STACK_OF(X509) *certificates = sk_X509_new_null();
    X509 *unkept = NULL;
    while (input && certificates && (unkept = PEM_read_bio_X509(input, NULL, NULL, "")) &&
           sk_X509_push(certificates, unkept) > 0) {
    }
    bool ok = false;
    if (!input || !certificates || unkept)
        problem_no_memory(problem);
    else if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        problem_set(problem, "PEM certificate %d is damaged or cut short", sk_X509_num(certificates) + 1);
    else
        ok = sk_X509_num(certificates) > 0 || problem_set(problem, "it holds no PEM certificate");
    ERR_clear_error();
    X509_free(unkept);
    BIO_free(input);
    if (ok)
        return certificates;
    sk_X509_pop_free(certificates, X509_free);
    return NULL;
}

EVP_PKEY *pem_read_key(struct span pem, struct problem *problem)
{
    BIO *input = open_span(pem);
    EVP_PKEY *key = input ? PEM_read_bio_PrivateKey(input, NULL, NULL, "") : NULL;
    if (!key)
        problem_set(problem, "it holds no whole, unencrypted PEM private key");
    ERR_clear_error();
    BIO_free(input);
    return key;
}

X509 *pem_read_leaf(struct span pem, struct problem *problem)
{
    STACK_OF(X509) *certificates = pem_read_certificates(pem, problem);
    X509 *leaf = sk_X509_shift(certificates);
    sk_X509_pop_free(certificates, X509_free);
    return leaf;
}

bool pem_check_certificates(struct span pem, struct expiry *out, struct problem *problem)
{
    STACK_OF(X509) *certificates = pem_read_certificates(pem, problem);
    if (!certificates)
        return false;
    *out = (struct expiry){{INT64_MAX}, {INT64_MIN}};
    for (int i = 0; i < sk_X509_num(certificates); i++) {
        struct instant expires = certificate_expiry(sk_X509_value(certificates, i));
        out->earliest = expires.micros < out->earliest.micros ? expires : out->earliest;
        out->latest = expires.micros > out->latest.micros ? expires : out->latest;
    }
    sk_X509_pop_free(certificates, X509_free);
    return true;
}

bool pem_check_key(struct span certificates, struct span key, struct problem *problem)
{
    X509 *leaf = pem_read_leaf(certificates, problem);
    EVP_PKEY *private_key = leaf ? pem_read_key(key, problem) : NULL;
    bool ok = private_key && (X509_check_private_key(leaf, private_key) == 1 ||
                              problem_set(problem, "the key does not match the certificate"));
    ERR_clear_error();
    EVP_PKEY_free(private_key);
    X509_free(leaf);
    return ok;
}
