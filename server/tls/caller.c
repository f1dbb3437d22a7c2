#include "server/tls/caller.h"

#include "server/tls/client_ca.h"
#include "server/tls/deny_list.h"

static bool chain_is_denied(const struct deny_list *list, const gnutls_datum_t *chain, unsigned length)
{
    for (unsigned i = 0; i < length; i++)
        if (deny_list_names(list, (struct span){(const char *)chain[i].data, chain[i].size}))
            return true;
    return false;
}

/* Returns NULL if the caller is accepted, or else the reason for refusing. */
static const char *caller_verify(struct tls *tls, gnutls_session_t session, struct identity *out)
{
    unsigned length = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &length);
    if (!chain || length == 0)
        return "a client certificate is required; `bootgate init` makes them";

    struct version *ca = setting_hold(&tls->client_ca);
    const char *refusal = client_ca_verify(version_value(ca), chain, length, out);
    version_release(ca);
    if (refusal)
        return refusal;

    struct version *deny_list = setting_hold(&tls->deny_list);
    bool denied = chain_is_denied(version_value(deny_list), chain, length);
    version_release(deny_list);
    if (denied)
        return "the client certificate is listed in --deny-callers";
    return NULL;
}

void caller_refresh(struct caller *caller, struct tls *tls, gnutls_session_t session, struct instant now)
{
    /* Each generation only rises, so their sum changes when either does. It is read before the settings
     * are, so a change during the verification causes another one at the next request. */
    unsigned generation = tls->client_ca.generation + tls->deny_list.generation;

    /* A new or refused caller has a zero expiry, and so is always verified. */
    if (caller->generation == generation && now.micros < caller->identity.expires.micros)
        return;

    *caller = (struct caller){.generation = generation};
    struct identity identity;
    caller->refusal = caller_verify(tls, session, &identity);
    if (!caller->refusal)
        caller->identity = identity;
}
