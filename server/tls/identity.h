/* Who a client certificate says that its holder is: one URI among its subject's alternative names. */
#pragma once

#include "auth/base/instant.h"
#include "cache/store/cluster.h"

#define IDENTITY_SCHEME "bootgate://"
#define IDENTITY_OPERATOR IDENTITY_SCHEME "operator"
#define IDENTITY_CLUSTERS IDENTITY_SCHEME "clusters/"

enum role {
    ROLE_NONE, /* zero, so that a zeroed identity may do nothing */
    ROLE_CLUSTER,
    ROLE_OPERATOR,
};

struct identity {
    enum role role;
    char uri[sizeof IDENTITY_CLUSTERS + CLUSTER_NAME_LONGEST];
    struct instant expires;
};

/* ROLE_NONE for a URI of any other form. */
struct identity identity_parse(struct span uri);

/* Its cluster's name, or "" for another role. */
const char *identity_cluster(const struct identity *identity);
