/* What the routes share, and the routes themselves. Several threads run them at once. */
#pragma once

#include "cache/fleet.h"
#include "cache/sources/sources.h"
#include "cache/store/twins.h"
#include "server/api/admission_review.h"
#include "server/api/cache_wait.h"
#include "server/api/envelope.h"
#include "server/api/node_wait.h"
#include "server/api/tallies.h"
#include "server/http/listener.h"
#include "server/log/last_line.h"

struct api {
    struct fleet *fleet;
    struct discovery_options discoveries[FLEET_MOST_DISCOVERIES]; /* one for each of the fleet's */
    struct setting policy;
    struct tls tls;
    struct listener listener;
    struct tallies tallies;
    struct twin_search twin_search;
    int64_t max_wait;
    bool observe;
};

/* The first serves every route. The second, for --metrics-listen, serves only the probes and metrics. */
struct service api_service(struct api *api);
struct service api_metrics_service(struct api *api);

/* What a request's path names. The router has checked it, and that the caller may ask about it. */
struct path_names {
    char cluster[CLUSTER_NAME_LONGEST + 1]; /* the default cluster where the path names none */
    token_id id;                            /* zero where the path names none */
};

/* All that is kept of a review while it is held. */
struct held_review {
    struct cache_wait wait;
    const char *api_version; /* static; NULL unless the review is held */
    char token[TOKEN_ID_LENGTH + 1 + TOKEN_SECRET_LENGTH];
};

/* All that is kept of an AdmissionReview while it waits for the cache or for a Node. */
struct pending_admission {
    struct admission admission;
    struct cache_wait cache_wait;
    struct node_wait node_wait;
    bool was_held; /* for the cache */
};

/* The exchange's connection_state: what the next review on a connection can reuse of the last. */
struct routed_connection {
    struct envelope envelope;
    struct last_line last_line;
};

/* The exchange's request_state. */
struct routed_request {
    const struct route *route;
    struct path_names names;
    union {
        struct held_review held_review;
        struct pending_admission pending_admission;
        struct node_wait gate_check;
    };
};

/* This makes a reply or holds the review. A held one goes to route_review_resume until it has a reply, which
 * the router may already have made by refusing the caller. */
void route_review(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_review_resume(struct api *api, struct exchange *exchange, const struct path_names *names);

/* These may put their answers off in the same way. route_gate is its own resume function. */
void route_admit(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_admit_resume(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_gate(struct api *api, struct exchange *exchange, const struct path_names *names);

/* Each of these always makes a reply. */
void route_clusters(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_tokens(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_token(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_token_check(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_activity(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_metrics(struct api *api, struct exchange *exchange, const struct path_names *names);

/* Replies with a 404 that says how the cluster could come to be known. */
void refuse_unknown_cluster(struct api *api, struct exchange *exchange, const char *name);
