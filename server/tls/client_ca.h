/* The authorities that vouch for callers. libmicrohttpd only asks for a certificate; this is what checks it.
 */
#pragma once

#include "server/setting.h"
#include "server/tls/identity.h"

#include <gnutls/gnutls.h>

struct client_ca;
extern const struct setting_type client_ca_type;

/* The newest authority's, since a bundle keeps an old one during a rotation. */
struct instant client_ca_expires(const struct client_ca *ca);

/* Any thread. Returns NULL and fills *out, or a static reason for refusing. out->expires is the end of the
 * whole chain's validity. */
MUST_CHECK const char *client_ca_verify(const struct client_ca *ca, const gnutls_datum_t *chain,
                                        unsigned length, struct identity *out);
