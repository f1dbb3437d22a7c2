/* How Secrets enter a cluster, from any source: each is inspected, reported if it is bad, and stored. */
#pragma once

#include "cache/decode/secret_object.h"
#include "cache/store/cluster.h"

/* A whole list, built aside and swapped in at once. One thread at a time uses it. */
struct intake {
    struct cluster *cluster;
    struct store store;
    const char *file; /* the manifest being read, or NULL */
    unsigned reports;
};

MUST_CHECK bool intake_add(struct intake *intake, const struct secret_object *object,
                           struct problem *problem);

/* For an API server's item with no name: it could be any token's, so a miss proves nothing. */
void intake_add_nameless(struct intake *intake);

MUST_CHECK bool intake_seal(struct intake *intake, struct problem *problem);

/* Drops whatever cluster_replace has not taken, and leaves the intake ready for another list. */
void intake_reset(struct intake *intake);

/* One watch event. Where an update fails, the cluster is broken and the older version is gone. */
MUST_CHECK bool intake_update(struct intake *intake, const struct secret_object *object,
                              struct problem *problem);
