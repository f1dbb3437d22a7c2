/* A client certificate names its holder with one URI among its subject alternative names (SANs).
 * Any thread may call these. */
#pragma once

#include "auth/base/instant.h"
#include "cache/store/cluster.h"

#include <gnutls/x509.h>

#define IDENTITY_SCHEME "bootgate://"
#define IDENTITY_OPERATOR IDENTITY_SCHEME "operator"
#define IDENTITY_CLUSTERS IDENTITY_SCHEME "clusters/"

/* `bootgate init` gives callers this common name, and backdates them for machines whose clocks are behind. */
#define INIT_CALLER_COMMON_NAME "bootgate caller"
#define INIT_BACKDATING HOUR

enum role {
    ROLE_NONE, /* This is zero, so that a zeroed identity may do nothing. */
    ROLE_CLUSTER,
    ROLE_OPERATOR,
};

struct identity {
    enum role role;
    char uri[sizeof IDENTITY_CLUSTERS + CLUSTER_NAME_LONGEST];
    struct instant issued; /* the certificate's notBefore, less any backdating that we know of */
    struct instant expires;
};

/* The role is ROLE_NONE unless the URI is the operator's or names a valid cluster. */
struct identity identity_parse(struct span uri);

/* What a certificate claims, whether or not anybody vouches for it. */
struct identity_claim {
    struct identity identity; /* ROLE_NONE unless there is exactly one bootgate URI, and it is valid */
    unsigned uri_count;       /* how many bootgate URIs there are */
    char last_uri[512];       /* printable, for messages only */
};

/* Returns false, with ROLE_NONE, if a SAN can't be read. It does not verify the certificate, and leaves
 * the identity's times zero. */
MUST_CHECK bool identity_from_certificate(gnutls_x509_crt_t certificate, struct identity_claim *out);

/* Returns the cluster's name, borrowed from the identity, or "" for another role. */
const char *identity_cluster(const struct identity *identity);
