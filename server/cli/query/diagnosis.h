/* Weighs what the replicas know of one cluster against the table of causes. Only the main thread calls it. */
#pragma once

#include "server/cli/query/replicas.h"

/* Returns the report that `explain CLUSTER -o json` prints, for the caller to free, or NULL when memory runs
 * out. The number of requests and the size of the report are bounded, however many tokens there are. */
MUST_CHECK json_t *diagnose_cluster(struct replicas *replicas, const char *cluster);
