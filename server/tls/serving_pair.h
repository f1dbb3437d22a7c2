/* The server's certificate and key. */
#pragma once

#include "auth/base/instant.h"
#include "server/setting.h"

#include <gnutls/gnutls.h>

struct serving_pair {
    gnutls_certificate_credentials_t credentials;
    struct instant expires;
};

/* The setting's first path is the certificate, and its second is the key. */
extern const struct setting_type serving_pair_type;
