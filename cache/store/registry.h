/* Every cluster, by name. Only the event loop changes it; any thread may read it. */
#pragma once

#include "cache/store/cluster.h"

enum rank {
    RANK_DISCOVERY,
    RANK_FOLDER,
    RANK_FLAG,
};

/* A source's hold on one name. The source owns the claim, and must withdraw it before freeing it. */
struct claim {
    enum rank rank;
    const char *source;      /* static: the flag */
    struct cluster *cluster; /* NULL while it holds no name */
    /* Optional: stops feeding the cluster, which is about to go. */
    void (*stop)(struct claim *claim);
};

struct registry {
    pthread_rwlock_t lock;
    struct registry_entry *entries;
    int64_t max_staleness;
    const struct observer *observer;
};

void registry_init(struct registry *registry, int64_t max_staleness, const struct observer *observer);
void registry_destroy(struct registry *registry);

/* Gives the claim a new, empty cluster, in place of its own or a lower source's, with no moment in which the
 * name is unknown. Fails where an equal source holds the name, or a higher one ever did. */
MUST_CHECK bool registry_claim(struct registry *registry, struct claim *claim, const char *name,
                               struct problem *problem);
void registry_withdraw(struct registry *registry, struct claim *claim);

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
