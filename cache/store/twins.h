/* Twins are tokens with the same ID and secret in two clusters. To find a page's twins, the inventory
 * compares it with the other clusters, so a listing of the whole fleet would take time that grows with the
 * square of its size. This shortcut leaves out the clusters that are known to hold no twin. Any thread may
 * call it. */
#pragma once

#include "cache/store/registry.h"

/* Starts zeroed. */
struct twin_search {
    _Atomic uint64_t surveys;
    atomic_size_t comparisons;  /* of one cluster with another, since the last survey */
    atomic_size_t fleet_tokens; /* when last counted */
};

/* Lists every other cluster that may hold a twin of one of this cluster's tokens. The caller frees the list.
 * False when memory has run out. */
MUST_CHECK bool twin_search_candidates(struct twin_search *search, struct registry *registry,
                                       struct cluster *cluster, struct cluster_list *out);
