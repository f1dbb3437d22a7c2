#include "cache/files/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

static BIO *open_span(struct span span)
{
    return BIO_new_mem_buf(span.data, (int)span.size);
}

static struct instant expiry_of(const X509 *certificate)
{
    struct tm time = {0};
    if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time) != 1)
        return (struct instant){0};
    return (struct instant){timegm(&time) * SECOND};
}

/* Without this, OpenSSL would ask the terminal. */
static int no_passphrase(char *out, int size, int writing,
                         void *context) // NOLINT(readability-non-const-parameter)
{
    (void)out, (void)size, (void)writing, (void)context;
    return -1;
}

bool pem_check_certificates(struct span pem, struct expiry *out, struct problem *problem)
{
    ERR_clear_error();
    BIO *input = open_span(pem);
    if (!input)
        return problem_no_memory(problem);
    *out = (struct expiry){{INT64_MAX}, {INT64_MIN}};
    size_t count = 0;
    for (X509 *certificate; (certificate = PEM_read_bio_X509(input, NULL, no_passphrase, NULL)); count++) {
        struct instant expires = expiry_of(certificate);
        out->earliest = expires.micros < out->earliest.micros ? expires : out->earliest;
        out->latest = expires.micros > out->latest.micros ? expires : out->latest;
        X509_free(certificate);
    }
    bool whole = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    BIO_free(input);
    if (!whole)
        return problem_set(problem, "PEM certificate %zu is damaged or cut short", count + 1);
    return count > 0 || problem_set(problem, "it holds no PEM certificate");
}

bool pem_check_key(struct span certificates, struct span key, struct problem *problem)
{
    BIO *certificate_input = open_span(certificates);
    BIO *key_input = open_span(key);
    X509 *certificate =
        certificate_input ? PEM_read_bio_X509(certificate_input, NULL, no_passphrase, NULL) : NULL;
    EVP_PKEY *private_key = key_input ? PEM_read_bio_PrivateKey(key_input, NULL, no_passphrase, NULL) : NULL;
    bool ok = false;
    if (!private_key)
        problem_set(problem, "it holds no whole, unencrypted PEM private key");
    else if (!certificate || X509_check_private_key(certificate, private_key) != 1)
        problem_set(problem, "the key does not match the certificate");
    else
        ok = true;
    ERR_clear_error();
    EVP_PKEY_free(private_key);
    X509_free(certificate);
    BIO_free(key_input);
    BIO_free(certificate_input);
    return ok;
}
