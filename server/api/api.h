/* What the routes share, and the routes themselves. Any thread may run one. */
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

extern const struct setting_type policy_type;

/* Every route; and the probes and metrics alone, for --metrics-listen. */
struct service api_service(struct api *api);
struct service api_metrics_service(struct api *api);

void route_review(struct api *api, struct exchange *exchange);
void route_clusters(struct api *api, struct exchange *exchange);
void route_tokens(struct api *api, struct exchange *exchange);
void route_token(struct api *api, struct exchange *exchange);
void route_metrics(struct api *api, struct exchange *exchange);

void refuse_unknown_cluster(struct exchange *exchange);
