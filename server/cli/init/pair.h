/* A certificate with its key: issuing one, and turning it to and from PEM. */
#pragma once

#include "auth/base/buffer.h"
#include "server/cli/certificate.h"
#include "server/cli/init/hosts.h"

/* Free a pair, whatever the result of the call that filled it. */
struct pair {
    X509 *certificate;
    EVP_PKEY *key;
};
void pair_free(struct pair *pair);

MUST_CHECK bool pair_issue_authority(struct pair *out, struct problem *problem);

/* Each lasts a year, or until the authority ends, and is fit for its one purpose. */
MUST_CHECK bool pair_issue_server(struct pair *out, const struct pair *authority, const struct hosts *hosts,
                                  struct problem *problem);
MUST_CHECK bool pair_issue_client(struct pair *out, const struct pair *authority, const char *identity,
                                  struct problem *problem);

/* An empty key leaves out->key NULL. Any other must be the certificate's. */
MUST_CHECK bool pair_decode(struct pair *out, struct span certificate, struct span key,
                            struct problem *problem);
MUST_CHECK bool pair_encode_certificate(const struct pair *pair, struct buffer *out, struct problem *problem);
MUST_CHECK bool pair_encode_key(const struct pair *pair, struct buffer *out, struct problem *problem);

/* Whether the authority signed it, and it has not expired. The authority may be the pair itself. */
MUST_CHECK bool pair_check(const struct pair *pair, const struct pair *authority, struct problem *problem);
