/* The server's certificate and key. */
#pragma once

#include "auth/base/instant.h"
#include "server/setting.h"

#include <gnutls/gnutls.h>

struct serving_pair {
    gnutls_certificate_credentials_t credentials;
    struct instant expires;
};

/* Its paths are the certificate's, then the key's. */
extern const struct setting_type serving_pair_type;
