/* Every cluster, by name. Only the event loop changes it; any thread may read it. */
#pragma once

#include "cache/name_table.h"
#include "cache/store/cluster.h"

/* The kinds of source that can name a cluster. source_outranks in registry.c says which prevails. */
enum source_kind {
    SOURCE_DISCOVERY,
    SOURCE_FOLDER,
    SOURCE_FLAG,
};

/* Identifies a source to the registry, which only reads it. Withdraw a claim before freeing it. */
struct name_claim {
    enum source_kind kind;
    const char *flag; /* static */
    /* Optional: the claim's cluster is about to leave the registry, so the source must stop using it. */
    void (*on_evicted)(void *context);
    /* Optional: a review is held for the claim's cluster, so the source should do now whatever it has queued.
     */
    void (*on_demand)(void *context);
    /* Borrows the endpoint of the claim's cluster, or NULL while it has none. The function itself is NULL
     * only where the cluster is made of manifests, and has no API server. */
    struct endpoint *(*endpoint)(void *context);
    void *context;
};

struct registry {
    pthread_rwlock_t lock;
    struct name_table entries;
    int64_t max_staleness;
    const struct observer *observer;
};

void registry_init(struct registry *registry, int64_t max_staleness, const struct observer *observer);
void registry_destroy(struct registry *registry);

/* Puts a new, empty cluster under the name, in place of the claim's own or a lower source's, with no moment
 * in which the name is unknown. The result is borrowed until on_evicted. NULL where an equal source holds the
 * name, or a higher one ever did. */
MUST_CHECK struct cluster *registry_claim(struct registry *registry, const struct name_claim *claim,
                                          const char *name, struct problem *problem);

/* Removes the cluster, if this claim holds the name. */
void registry_withdraw(struct registry *registry, const struct name_claim *claim, const char *name);

/* The claim that gave this cluster, or NULL once the cluster has left the registry. Event loop only. */
const struct name_claim *registry_claim_of(const struct registry *registry, const struct cluster *cluster);

/* Calls on_demand for the source of this cluster, if the cluster is still in the registry. */
void registry_hurry(struct registry *registry, const struct cluster *cluster);

/* The caller releases it. NULL where the name is unknown. */
MUST_CHECK struct cluster *registry_find(struct registry *registry, const char *name);

/* Calls visit for each cluster, in no order. Event loop only. */
void registry_each(struct registry *registry, void (*visit)(void *context, struct cluster *), void *context);

/* Every cluster, held and sorted by name. */
struct cluster_list {
    struct cluster **items;
    size_t count;
};
MUST_CHECK bool registry_list(struct registry *registry, struct cluster_list *out);
void cluster_list_free(struct cluster_list *list);

/* The same, of the clusters that match. The filter runs under the registry's lock, and must not block. */
typedef bool cluster_filter(const void *context, const struct cluster *cluster);
MUST_CHECK bool registry_list_matching(struct registry *registry, cluster_filter *matches,
                                       const void *context, struct cluster_list *out);
