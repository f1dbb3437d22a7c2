/* --tokens: a cluster made of Secret manifests. */
#include "cache/clock.h"
#include "cache/files/manifests.h"
#include "cache/sources/sources.h"
#include "cache/store/token_batch.h"

#include <stdlib.h>

struct tokens_source {
    struct name_claim claim;
    struct fleet *fleet;
    struct cluster *cluster; /* held, since a load can outlast the claim */
    const char *path;
};

static bool tokens_add_secret(void *context, const char *file, const struct secret_object *object,
                              struct problem *problem)
{
    struct token_batch *batch = context;
    batch->file = file;
    return token_batch_add(batch, object, problem);
}

static void tokens_discard(void *batch)
{
    token_batch_free(batch);
}

static void *tokens_load(void *context, struct file_set *files, struct problem *problem)
{
    const struct tokens_source *source = context;
    struct token_batch *batch = token_batch_create(source->cluster);
    if (!batch) {
        problem_no_memory(problem);
        return NULL;
    }
    if (!manifests_each_token(files, source->path, tokens_add_secret, batch, problem))
        goto fail;
    if (!token_batch_seal(batch, problem))
        goto fail;
    return batch;
fail:
    token_batch_free(batch);
    return NULL;
}

static bool tokens_apply(void *context, void *batch, struct problem *problem)
{
    (void)context;
    (void)problem;
    token_batch_apply_list(batch);
    token_batch_free(batch);
    return true;
}

static void tokens_confirmed(void *context, int64_t time)
{
    const struct tokens_source *source = context;
    freshness_listed(&source->cluster->freshness, time);
    freshness_watching(&source->cluster->freshness, clock_monotonic());
}

static void tokens_failed(void *context, const struct problem *problem)
{
    const struct tokens_source *source = context;
    freshness_broken(&source->cluster->freshness, problem->text, clock_monotonic());
}

static void tokens_stop(void *context)
{
    struct tokens_source *source = context;
    registry_withdraw(&source->fleet->registry, &source->claim, source->cluster->name);
}

static void tokens_free(void *context)
{
    struct tokens_source *source = context;
    cluster_release(source->cluster);
    free(source);
}

static const struct follower_type tokens_follower = {
    .kind = "tokens",
    .load = tokens_load,
    .apply = tokens_apply,
    .discard = tokens_discard,
    .confirmed = tokens_confirmed,
    .failed = tokens_failed,
    .stop = tokens_stop,
    .release = tokens_free,
};

bool source_add_tokens(struct fleet *fleet, const char *name, const char *path, struct problem *problem)
{
    struct tokens_source *source = malloc(sizeof *source);
    if (!source)
        return problem_no_memory(problem);
    *source = (struct tokens_source){
        .claim = {.kind = SOURCE_FLAG, .flag = "--tokens"}, .fleet = fleet, .path = path};
    struct cluster *cluster = registry_claim(&fleet->registry, &source->claim, name, problem);
    if (!cluster) {
        free(source);
        return false;
    }
    source->cluster = cluster_hold(cluster);
    return follow_now(&fleet->followers, &tokens_follower, source, path, problem);
}
