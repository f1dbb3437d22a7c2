/* Reads PEM strictly, so that a half-written file never replaces a good one.
 * Any thread may call these. They clear its OpenSSL error queue. */
#pragma once

#include "auth/base/buffer.h"
#include "auth/base/instant.h"
#include "auth/base/problem.h"

#include <openssl/x509.h>

/* Each returns NULL on failure. The caller frees the result, with sk_X509_pop_free, X509_free or
 * EVP_PKEY_free. The leaf is the first certificate. */
MUST_CHECK STACK_OF(X509) * pem_read_certificates(struct span pem, struct problem *problem);
MUST_CHECK X509 *pem_read_leaf(struct span pem, struct problem *problem);
MUST_CHECK EVP_PKEY *pem_read_key(struct span pem, struct problem *problem);

/* As pem_read_key, but the key must be the certificate's own. */
MUST_CHECK EVP_PKEY *pem_read_key_of(const X509 *certificate, struct span pem, struct problem *problem);

/* Appends a fresh PEM encoding. It fails only when memory has run out. */
MUST_CHECK bool pem_write_certificates(const STACK_OF(X509) * certificates, struct buffer *out);

struct expiry {
    struct instant earliest;
    struct instant latest;
};

struct expiry pem_expiry(const STACK_OF(X509) * certificates);

/* Checks that there is at least one certificate and that none is damaged, and says when they expire. */
MUST_CHECK bool pem_check_certificates(struct span pem, struct expiry *out, struct problem *problem);

/* Checks that the key is unencrypted and belongs to the first certificate. */
MUST_CHECK bool pem_check_key(struct span certificates, struct span key, struct problem *problem);
