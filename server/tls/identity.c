#include "server/tls/identity.h"

#include "auth/base/printable.h"

#include <string.h>

static enum role role_of_uri(struct span uri)
{
    if (span_is(uri, IDENTITY_OPERATOR))
        return ROLE_OPERATOR;
    if (!span_take_prefix(&uri, IDENTITY_CLUSTERS))
        return ROLE_NONE;
    if (!cluster_name_valid(uri))
        return ROLE_NONE;
    return ROLE_CLUSTER;
}

struct identity identity_parse(struct span uri)
{
    struct identity identity = {.role = role_of_uri(uri)};
    /* A URI that has a role fits, because a valid cluster name has a bounded length. */
    if (identity.role != ROLE_NONE)
        memcpy(identity.uri, uri.data, uri.size);
    return identity;
}

bool identity_from_certificate(gnutls_x509_crt_t certificate, struct identity_claim *out)
{
    *out = (struct identity_claim){0};
    struct identity last = {0};
    for (unsigned i = 0;; i++) {
        char name[2 * KIB];
        size_t size = sizeof name;
        int type = gnutls_x509_crt_get_subject_alt_name(certificate, i, name, &size, NULL);
        if (type == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE)
            break;
        if (type < 0)
            return false;
        if (type != GNUTLS_SAN_URI)
            continue;
        struct span uri = {name, size};
        struct span after_scheme = uri;
        if (!span_take_prefix(&after_scheme, IDENTITY_SCHEME))
            continue;
        out->uri_count++;
        printable_write(out->last_uri, sizeof out->last_uri, uri, CONCEAL_TOKENS);
        last = identity_parse(uri);
    }
    /* Two identities would be ambiguous, so they give none. */
    if (out->uri_count == 1)
        out->identity = last;
    return true;
}

const char *identity_cluster(const struct identity *identity)
{
    if (identity->role != ROLE_CLUSTER)
        return "";
    return identity->uri + strlen(IDENTITY_CLUSTERS);
}
