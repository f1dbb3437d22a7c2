/* Checks PEM files before they are put to use, so that a half-written one never replaces a good one. */
#pragma once

#include "auth/text/instant.h"
#include "auth/text/problem.h"

struct expiry {
    struct instant earliest;
    struct instant latest;
};

/* One or more whole certificates, and nothing cut short. */
MUST_CHECK bool pem_check_certificates(struct span pem, struct expiry *out, struct problem *problem);

/* An unencrypted key that belongs to the first certificate. */
MUST_CHECK bool pem_check_key(struct span certificates, struct span key, struct problem *problem);
