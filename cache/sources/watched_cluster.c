#include "cache/sources/watched_cluster.h"

#include "cache/clock.h"
#include "cache/store/token_batch.h"

static void *tokens_batch_create(void *cluster)
{
    return token_batch_create(cluster);
}

static bool tokens_batch_add(void *batch, const struct secret_object *object, struct problem *problem)
{
    if (object_metadata(object->json, "name").size > 0)
        return token_batch_add(batch, object, problem);
    token_batch_add_nameless(batch);
    return true;
}

static bool tokens_batch_add_deletion(void *context, const struct secret_object *object,
                                      struct problem *problem)
{
    (void)problem;
    struct token_batch *batch = context;
    batch->deleted = secret_object_id(object);
    return true;
}

static bool tokens_batch_seal(void *batch, struct problem *problem)
{
    return token_batch_seal(batch, problem);
}

static void tokens_batch_free(void *batch)
{
    token_batch_free(batch);
}

static bool tokens_apply_list(void *cluster, void *batch, struct problem *problem)
{
    (void)cluster;
    (void)problem;
    token_batch_apply_list(batch);
    return true;
}

static bool tokens_apply_event(void *cluster, void *batch, struct problem *problem)
{
    (void)cluster;
    return token_batch_apply_event(batch, problem);
}

static size_t tokens_batch_bytes(const void *context)
{
    const struct token_batch *batch = context;
    return batch->store.bytes;
}

static size_t tokens_stored_bytes(void *context)
{
    const struct cluster *cluster = context;
    return cluster->store.bytes;
}

static void tokens_drop_stored(void *cluster)
{
    cluster_drop_store(cluster);
}

const struct secret_handler token_handler = {
    .batch_create = tokens_batch_create,
    .batch_add = tokens_batch_add,
    .batch_add_deletion = tokens_batch_add_deletion,
    .batch_seal = tokens_batch_seal,
    .batch_free = tokens_batch_free,
    .apply_list = tokens_apply_list,
    .apply_event = tokens_apply_event,
    .batch_bytes = tokens_batch_bytes,
    .stored_bytes = tokens_stored_bytes,
    .drop_stored = tokens_drop_stored,
};

static void watched_cluster_on_evicted(void *context)
{
    struct watched_cluster *watched = context;
    reflector_stop(watched->reflector);
    watched->reflector = NULL;
    watched->cluster = NULL;
}

static void watched_cluster_on_demand(void *context)
{
    struct watched_cluster *watched = context;
    if (watched->load_now)
        watched->load_now(watched);
    if (watched->reflector)
        reflector_hurry(watched->reflector);
}

static struct endpoint *watched_cluster_endpoint(void *context)
{
    const struct watched_cluster *watched = context;
    if (!watched->reflector)
        return NULL;
    return reflector_endpoint(watched->reflector);
}

void watched_cluster_init(struct watched_cluster *watched, struct fleet *fleet, const char *name,
                          enum source_kind kind, const char *flag)
{
    *watched = (struct watched_cluster){.fleet = fleet,
                                        .name = name,
                                        .claim = {.kind = kind,
                                                  .flag = flag,
                                                  .on_evicted = watched_cluster_on_evicted,
                                                  .on_demand = watched_cluster_on_demand,
                                                  .endpoint = watched_cluster_endpoint,
                                                  .context = watched}};
}

void watched_cluster_remove(struct watched_cluster *watched)
{
    registry_withdraw(&watched->fleet->registry, &watched->claim, watched->name);
}

static bool start_afresh(struct watched_cluster *watched, struct problem *problem)
{
    struct cluster *cluster =
        registry_claim(&watched->fleet->registry, &watched->claim, watched->name, problem);
    if (!cluster) {
        /* Even where an empty cluster can't be made, the old one must not answer for the new. */
        watched_cluster_remove(watched);
        return false;
    }
    /* Until this is set the cluster is empty, so there is nothing for an old tenant to see. */
    cluster->named_at = watched->named_at.micros;
    watched->cluster = cluster;
    return true;
}

void watched_cluster_reserve(struct watched_cluster *watched)
{
    /* A name that can't be had is reported once there is an endpoint, by watched_cluster_connect. */
    struct problem unavailable;
    (void)start_afresh(watched, &unavailable);
}

static bool needs_new_cluster(const struct watched_cluster *watched, const struct endpoint *endpoint)
{
    if (!watched->cluster)
        return true;
    if (!watched->reflector)
        return false;
    return !endpoint_same_server(reflector_endpoint(watched->reflector), endpoint);
}

static bool ensure_reflector(struct watched_cluster *watched, struct problem *problem)
{
    if (watched->reflector)
        return true;
    watched->reflector = reflector_create(&(struct reflector_options){
        .transfers = &watched->fleet->transfers,
        .rate_limiter = &watched->fleet->rate_limiter,
        .decode_queue = &watched->fleet->decode_queue,
        .collection = TOKENS_COLLECTION,
        .probe = TOKENS_COLLECTION "%2C" PROBE_FIELD_SELECTOR,
        .freshness = &watched->cluster->freshness,
        .handler = &token_handler,
        .context = watched->cluster,
    });
    if (!watched->reflector)
        return problem_no_memory(problem);
    return true;
}

bool watched_cluster_connect(struct watched_cluster *watched, struct endpoint *endpoint,
                             struct problem *problem)
{
    if (needs_new_cluster(watched, endpoint)) {
        if (!start_afresh(watched, problem))
            goto fail;
    }
    if (!ensure_reflector(watched, problem))
        goto fail;
    freshness_refused(&watched->cluster->freshness, 0);
    watched->cluster->credentials_expire = endpoint->certificate_expires.micros;
    endpoint_drop_client_pem(endpoint);
    reflector_use(watched->reflector, endpoint);
    return true;
fail:
    endpoint_free(endpoint);
    return false;
}

void watched_cluster_fail(struct watched_cluster *watched, const struct problem *cause)
{
    if (watched->reflector)
        return;
    if (!watched->cluster)
        watched_cluster_reserve(watched);
    if (!watched->cluster)
        return;
    freshness_broken(&watched->cluster->freshness, cause->text, clock_monotonic());
    /* With no endpoint there is nothing to try, so no review need wait. */
    freshness_refused(&watched->cluster->freshness, INT64_MAX);
}

void watched_cluster_delay(struct watched_cluster *watched, const struct problem *cause, bool is_lasting)
{
    if (!watched->cluster)
        return;
    struct freshness *freshness = &watched->cluster->freshness;
    int64_t now = clock_monotonic();
    if (watched->reflector) {
        freshness_warn(freshness, cause->text, now);
        return;
    }
    freshness_broken(freshness, cause->text, now);
    if (is_lasting)
        freshness_refused(freshness, now);
}
