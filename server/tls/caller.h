/* Who is on a connection. It is judged again whenever the answer could have changed, so a certificate that
 * expires, loses its CA or is denied stops working on open connections too. */
#pragma once

#include "server/setting.h"
#include "server/tls/identity.h"

#include <gnutls/gnutls.h>

/* Zeroed where the server has no TLS. */
struct tls {
    struct setting serving_pair;
    struct setting client_ca;
    struct setting deny_list;
};

struct caller {
    struct identity identity; /* ROLE_NONE where refused */
    const char *refusal;      /* static */
    unsigned generation;      /* of the settings that judged it */
};

/* Call before each request, once the handshake is over. *caller starts zeroed. */
void caller_refresh(struct caller *caller, struct tls *tls, gnutls_session_t session, struct instant now);
