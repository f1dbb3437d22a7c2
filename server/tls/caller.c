#include "server/tls/caller.h"

#include "server/tls/client_ca.h"
#include "server/tls/deny_list.h"

static const char *judge(struct tls *tls, gnutls_session_t session, struct identity *out)
{
    unsigned length = 0;
    const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &length);
    if (!chain || length == 0)
        return "a client certificate is required; `bootgate init` makes them";

    struct version *ca = setting_hold(&tls->client_ca);
    struct version *denied = setting_hold(&tls->deny_list);
    const char *refusal = client_ca_verify(version_value(ca), chain, length, out);
    for (unsigned i = 0; i < length && !refusal; i++)
        if (deny_list_names(version_value(denied), (struct span){(const char *)chain[i].data, chain[i].size}))
            refusal = "the client certificate is listed in --deny-callers";
    version_release(denied);
    version_release(ca);
    return refusal;
}

void caller_refresh(struct caller *caller, struct tls *tls, gnutls_session_t session, struct instant now)
{
    /* Both only rise, so their sum changes when either does. */
    unsigned generation = tls->client_ca.generation + tls->deny_list.generation;
    if (caller->generation == generation && now.micros < caller->identity.expires.micros)
        return;
    struct identity identity;
    *caller = (struct caller){.refusal = judge(tls, session, &identity), .generation = generation};
    if (!caller->refusal)
        caller->identity = identity;
}
