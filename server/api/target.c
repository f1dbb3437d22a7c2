#include "server/api/target.h"

#include "auth/base/printable.h"

bool target_find(struct target *out, struct api *api, struct exchange *exchange, const char *name)
{
    out->name = name;
    out->cluster = registry_find(&api->fleet->registry, name);
    if (out->cluster)
        return true;
    /* Only live discovery proves that a name is unknown. It may have added the cluster just before it turned
     * live, so the registry is read again after its state. */
    out->discovery = fleet_discovery_report(api->fleet);
    out->cluster = registry_find(&api->fleet->registry, name);
    if (out->cluster || out->discovery.state != CACHE_LIVE)
        return true;
    refuse_unknown_cluster(api, exchange, name);
    return false;
}

/* The lister of a cluster that discovery may yet find. Every lookup fails, and none is NotFound. */
static struct lookup undiscovered_lookup(void *context, token_id id)
{
    (void)id;
    const struct freshness_report *discovery = context;
    return (struct lookup){.outcome = LOOKUP_ERROR, .failure = cache_state_failure(discovery->state)};
}

struct secret_lister target_open_lister(struct target *target, struct cache_wait *wait,
                                        struct cluster_lister *lister)
{
    if (target->cluster)
        return cache_wait_open_lister(wait, lister, target->cluster);
    return (struct secret_lister){undiscovered_lookup, &target->discovery};
}

bool target_hold(const struct target *target, const struct cluster_lister *lister, struct cache_wait *wait,
                 struct api *api, struct exchange *exchange)
{
    if (api->observe)
        return false;
    if (target->cluster && !lister->worth_waiting)
        return false;
    struct cache_wait_terms terms = {api->fleet, target->cluster, target->name, api->max_wait};
    enum cache_wait_result result = cache_wait_hold(wait, exchange, &terms);
    if (result == CACHE_WAIT_FULL)
        api->tallies.hold_overflows++;
    return result == CACHE_WAIT_HELD;
}

const char *target_logged_name(const struct target *target, struct logged_name *room)
{
    if (target->cluster)
        return target->name;
    /* A name that no cluster has could be a token, pasted into the wrong place. */
    printable_write(room->text, sizeof room->text, span_of(target->name), CONCEAL_TOKENS_AND_NAMES);
    return room->text;
}

void refuse_undecodable(struct exchange *exchange, const char *expected, const struct problem *problem)
{
    if (problem->no_memory) {
        exchange_refuse_no_memory(exchange);
        return;
    }
    unsigned status = MHD_HTTP_BAD_REQUEST;
    if (problem->too_large)
        status = MHD_HTTP_CONTENT_TOO_LARGE;
    exchange_refuse(exchange, status, "the body is not %s: %s", expected, problem->text);
}
