#include "server/tls/caller.h"

#include "server/tls/client_ca.h"

/* Returns NULL if the chain is accepted, or else the reason for refusing. */
static const char *caller_verify_chain(struct tls *tls, const gnutls_datum_t *chain, unsigned length,
                                       struct identity *out)
{
    struct version *ca = setting_hold(&tls->client_ca);
    struct version *deny_list = setting_hold(&tls->deny_list);
    const char *refusal = client_ca_verify(version_value(ca), version_value(deny_list), chain, length, out);
    version_release(deny_list);
    version_release(ca);
    return refusal;
}

/* Returns NULL and fills in the caller's identity, or else the reason for refusing. */
static const char *caller_identify(struct caller *caller, struct tls *tls, struct recent_chains *recent,
                                   gnutls_session_t session, struct instant now)
{
    unsigned length = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &length);
    if (!chain || length == 0)
        return "a client certificate is required; `bootgate init` makes them";

    struct chain_key key;
    if (!chain_key_of(chain, length, caller->generation, &key))
        return "the client certificate could not be checked";
    const struct identity *known = recent_chains_find(recent, &key, now);
    if (known) {
        caller->identity = *known;
        return NULL;
    }

    struct identity identity;
    const char *refusal = caller_verify_chain(tls, chain, length, &identity);
    if (refusal)
        return refusal;
    recent_chains_add(recent, &key, &identity, now);
    caller->identity = identity;
    return NULL;
}

void caller_refresh(struct caller *caller, struct tls *tls, struct recent_chains *recent,
                    gnutls_session_t session, struct instant now)
{
    /* Each generation only rises, so their sum changes when either does. It is read before the settings
     * are, so a change during the verification causes another one at the next request. */
    unsigned generation = tls->client_ca.generation + tls->deny_list.generation;

    /* A new or refused caller has a zero expiry, and so is always verified. */
    if (caller->generation == generation && now.micros < caller->identity.expires.micros)
        return;

    *caller = (struct caller){.generation = generation};
    caller->refusal = caller_identify(caller, tls, recent, session, now);
}
