/* The two forms of `bootgate explain`. Each is a replicas_query whose context is an explain_request. */
#pragma once

#include "server/cli/query/replicas.h"

struct explain_request {
    const char *cluster;
    token_id id;             /* zero where only the cluster was given */
    bool has_secret;         /* a whole token was given, and not only an ID */
    const char *shape_fault; /* a clause on what is wrong with that token's shape, or NULL */
    const char *check_body;  /* the request that holds the secret; NULL unless the secret is to be sent */
};

MUST_CHECK bool explain_cluster(struct replicas *replicas, const void *context);
MUST_CHECK bool explain_token(struct replicas *replicas, const void *context);
