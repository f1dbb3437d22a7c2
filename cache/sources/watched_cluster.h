/* A cluster whose tokens are listed and watched on its API server, whichever source named it. It joins a
 * name in the registry to a reflector. Event loop only. */
#pragma once

#include "cache/fleet.h"
#include "cache/kube/reflector.h"

#define TOKENS_COLLECTION                            \
    "/api/v1/namespaces/" BOOTSTRAP_SECRET_NAMESPACE \
    "/secrets?fieldSelector=type%3Dbootstrap.kubernetes.io%2Ftoken"

struct watched_cluster {
    struct fleet *fleet;
    const char *name;
    struct instant named_at; /* optional, and set by the source; see struct cluster */
    struct name_claim claim;
    struct cluster *cluster; /* NULL while another source has the name */
    /* Optional, and set by the source: loads at once a kubeconfig that is waiting its turn. */
    void (*load_now)(struct watched_cluster *watched);
    struct reflector *reflector; /* NULL until there is an endpoint */
};

/* Fills a cluster's store. Its context is the struct cluster. */
extern const struct secret_handler token_handler;

/* The name and flag are borrowed. The struct must not move afterwards. */
void watched_cluster_init(struct watched_cluster *watched, struct fleet *fleet, const char *name,
                          enum source_kind kind, const char *flag);

/* Holds the name with a new, empty cluster that waits for an endpoint. */
void watched_cluster_reserve(struct watched_cluster *watched);

/* Takes the endpoint. New credentials keep the cluster as it is; a new server or CA starts it afresh. */
MUST_CHECK bool watched_cluster_connect(struct watched_cluster *watched, struct endpoint *endpoint,
                                        struct problem *problem);

/* The source has no usable endpoint. An earlier one stays in force. Without one, the cluster exists all the
 * same, so that its reviews are failures that give this cause. */
void watched_cluster_fail(struct watched_cluster *watched, const struct problem *cause);

/* The source could not get at its endpoint, and will try again. An earlier one stays in force. Reviews go on
 * waiting for the next attempt, unless the cause is one that only a person can mend. */
void watched_cluster_delay(struct watched_cluster *watched, const struct problem *cause, bool is_lasting);

/* Stops the watch and gives up the name. */
void watched_cluster_remove(struct watched_cluster *watched);
