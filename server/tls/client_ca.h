/* The CAs of --client-ca-file. The TLS handshake only asks for a client certificate; this file verifies it.
 */
#pragma once

#include "server/setting.h"
#include "server/tls/deny_list.h"
#include "server/tls/identity.h"

#include <gnutls/gnutls.h>

struct client_ca;
extern const struct setting_type client_ca_type;

/* Returns the latest expiry among the CAs, because a bundle keeps an old CA during a rotation. */
struct instant client_ca_expires(const struct client_ca *ca);

/* Any thread may call this, with a chain of at least one certificate, leaf first. Returns NULL and fills
 * *out, or a static reason for refusing. out->expires is the end of the whole chain's validity. The deny list
 * may be NULL. */
MUST_CHECK const char *client_ca_verify(const struct client_ca *ca, const struct deny_list *deny_list,
                                        const gnutls_datum_t *chain, unsigned length, struct identity *out);
