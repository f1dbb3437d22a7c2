/* The client of a connection. It is verified again whenever the answer could have changed, so a certificate
 * that expires, loses its CA or is denied stops working on open connections too. */
#pragma once

#include "server/setting.h"
#include "server/tls/identity.h"
#include "server/tls/recent_chains.h"

#include <gnutls/gnutls.h>

/* This stays zeroed if the server has no TLS. */
struct tls {
    struct setting serving_pair;
    struct setting client_ca;
    struct setting deny_list;
};

struct caller {
    struct identity identity; /* ROLE_NONE if the caller is refused */
    const char *refusal;      /* static text, or NULL if the caller is accepted */
    unsigned generation;      /* of the settings that it was verified against */
};

/* Call this on the connection's thread before each request, after the handshake. *caller starts zeroed. */
void caller_refresh(struct caller *caller, struct tls *tls, struct recent_chains *recent,
                    gnutls_session_t session, struct instant now);
