/* Reads PEM strictly, so that a half-written one never replaces a good one. */
#pragma once

#include "auth/base/instant.h"
#include "auth/base/problem.h"

#include <openssl/x509.h>

/* Each gives the caller what it read, or NULL. The leaf is the first certificate. */
MUST_CHECK STACK_OF(X509) * pem_read_certificates(struct span pem, struct problem *problem);
MUST_CHECK X509 *pem_read_leaf(struct span pem, struct problem *problem);
MUST_CHECK EVP_PKEY *pem_read_key(struct span pem, struct problem *problem);

struct expiry {
    struct instant earliest;
    struct instant latest;
};

/* One or more whole certificates, and nothing cut short. */
MUST_CHECK bool pem_check_certificates(struct span pem, struct expiry *out, struct problem *problem);

/* An unencrypted key that belongs to the first certificate. */
MUST_CHECK bool pem_check_key(struct span certificates, struct span key, struct problem *problem);
