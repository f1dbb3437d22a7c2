/* One cluster as reviews see it: a store, its freshness and its history. It is counted, so a review that
 * holds it outlives its removal. Only its source changes the store, on the event loop; any thread may read.
 */
#pragma once

#include "auth/lister.h"
#include "cache/decode/record.h"
#include "cache/store/freshness.h"
#include "cache/store/history.h"
#include "cache/store/store.h"

#define CLUSTER_NAME_LONGEST 320
#define CLUSTER_NAME_RULE "a name is 1 to 320 of [A-Za-z0-9_.:@-], and starts with a letter or digit"
#define DEFAULT_CLUSTER "default"

struct cluster {
    atomic_uint holders;
    const char *source; /* static: the flag that gave it */
    struct instant added;
    _Atomic int64_t credentials_expire; /* an instant's micros, or zero */
    _Atomic int64_t named_at;           /* the same: when a discovered cluster's kubeconfig Secret was made */
    _Atomic uint64_t relists;
    _Atomic uint64_t twin_mark;     /* see twins.c; zeroed whenever the store may gain a token */
    atomic_uint bad_object_reports; /* since the last list */
    bool has_listed;
    bool in_demand; /* these two are the fleet's, for hurrying the cluster's source */
    struct cluster *next_in_demand;
    struct node_reader *node_reader; /* the event loop's; NULL unless a Node has been read lately */
    const struct observer *observer;
    struct freshness freshness;
    struct history history;
    pthread_mutex_t store_lock;
    struct store store;
    char name[];
};

MUST_CHECK bool cluster_name_valid(struct span name);

/* The caller holds the result. NULL when memory has run out. */
MUST_CHECK struct cluster *cluster_create(const char *name, const char *source, int64_t max_staleness,
                                          const struct observer *observer);
struct cluster *cluster_hold(struct cluster *cluster);
void cluster_release(struct cluster *cluster); /* takes NULL */

/* The authenticator's view of a cluster, for one thread. It holds the record that it last found, so that a
 * verdict stays valid whatever happens to the store. Close it once the verdict has been used. */
struct cluster_lister {
    struct cluster *cluster;
    struct record *found;
    int64_t
        asked_at; /* monotonic; the time of opening, unless the caller sets that of a held review's arrival */
    bool
        worth_waiting; /* after a lookup: an answer other than a grant might change if the review were held */
};
struct secret_lister cluster_lister_open(struct cluster_lister *lister, struct cluster *cluster);
void cluster_lister_close(struct cluster_lister *lister); /* takes a zeroed one too */

/* For the inventory: what is stored, whatever its freshness. The caller releases each record. */
bool cluster_has(struct cluster *cluster, token_id id);
MUST_CHECK struct record *cluster_peek(struct cluster *cluster, token_id id);
MUST_CHECK size_t cluster_page(struct cluster *cluster, token_id first, struct record **out, size_t most);

/* Sets twins[i] to this cluster where it too has the token of records[i]. The records are sorted by ID. */
void cluster_mark_twins(struct cluster *cluster, struct record *const *records, size_t count,
                        const struct cluster **twins);

struct token_counts {
    size_t all;
    size_t never_expiring;
};
struct token_counts cluster_count(struct cluster *cluster);

/* For its source. cluster_replace empties *sealed. */
void cluster_replace(struct cluster *cluster, struct store *sealed);
MUST_CHECK bool cluster_put(struct cluster *cluster, struct record *record, struct problem *problem);
void cluster_delete(struct cluster *cluster, token_id id);

/* Frees every record, without taking them for deleted. Call freshness_forget first. */
void cluster_drop_store(struct cluster *cluster);

/* For an update that could not be stored: marks the cluster broken, then drops the outdated record. */
void cluster_lose(struct cluster *cluster, token_id id, const struct problem *cause);
