#include "server/tls/identity.h"

#include <string.h>

struct identity identity_parse(struct span uri)
{
    struct identity identity = {0};
    struct span name = uri;
    if (span_is(uri, IDENTITY_OPERATOR))
        identity.role = ROLE_OPERATOR;
    else if (span_take_prefix(&name, IDENTITY_CLUSTERS) && cluster_name_valid(name))
        identity.role = ROLE_CLUSTER;
    if (identity.role != ROLE_NONE)
        memcpy(identity.uri, uri.data, uri.size);
    return identity;
}

const char *identity_cluster(const struct identity *identity)
{
    return identity->role == ROLE_CLUSTER ? identity->uri + sizeof IDENTITY_CLUSTERS - 1 : "";
}
