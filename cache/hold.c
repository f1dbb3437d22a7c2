#include "cache/hold.h"

bool hold_begin(struct hold *hold, struct fleet *fleet, struct cluster *cluster)
{
    struct freshness *freshness = &fleet->unknown_names;
    if (cluster)
        freshness = &cluster->freshness;
    if (!freshness_add_waiter(freshness, &hold->waiter))
        return false;
    hold->freshness = freshness;
    hold->cluster = NULL;
    if (cluster)
        hold->cluster = cluster_hold(cluster);
    fleet_demand(fleet, cluster);
    return true;
}

void hold_end(struct hold *hold)
{
    if (!hold->freshness)
        return;
    freshness_remove_waiter(hold->freshness, &hold->waiter);
    cluster_release(hold->cluster);
    hold->freshness = NULL;
    hold->cluster = NULL;
}
