/* What the routes share, and the routes themselves. Several threads run them at once. */
#pragma once

#include "cache/fleet.h"
#include "server/api/tallies.h"
#include "server/http/listener.h"

struct api {
    struct fleet *fleet;
    struct setting policy;
    struct tls tls;
    struct listener listener;
    struct tallies tallies;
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

/* Each of these always makes a reply. */
void route_review(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_clusters(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_tokens(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_token(struct api *api, struct exchange *exchange, const struct path_names *names);
void route_metrics(struct api *api, struct exchange *exchange, const struct path_names *names);

void refuse_unknown_cluster(struct exchange *exchange, const char *cluster);
