/* --tokens: a cluster made of Secret manifests. */
#include "cache/clock.h"
#include "cache/files/manifests.h"
#include "cache/sources/sources.h"
#include "cache/store/intake.h"

#include <stdlib.h>

struct tokens_source {
    struct claim claim;
    struct fleet *fleet;
    struct cluster *cluster; /* a hold of our own, since a load can outlast the claim */
    const char *path;
};

static bool add_secret(void *context, const char *file, const struct secret_object *object,
                       struct problem *problem)
{
    struct intake *intake = context;
    intake->file = file;
    return intake_add(intake, object, problem);
}

static void discard(void *intake)
{
    intake_reset(intake);
    free(intake);
}

static void *load(void *context, struct file_set *files, struct problem *problem)
{
    const struct tokens_source *source = context;
    struct intake *intake = calloc(1, sizeof *intake);
    if (!intake) {
        problem_no_memory(problem);
        return NULL;
    }
    intake->cluster = source->cluster;
    if (manifests_each_token(files, source->path, add_secret, intake, problem) &&
        intake_seal(intake, problem))
        return intake;
    discard(intake);
    return NULL;
}

static bool apply(void *context, void *loaded, struct problem *problem)
{
    (void)context, (void)problem;
    struct intake *intake = loaded;
    cluster_replace(intake->cluster, &intake->store);
    discard(intake);
    return true;
}

static void confirmed(void *context, int64_t time)
{
    const struct tokens_source *source = context;
    freshness_listed(&source->cluster->freshness, time);
    freshness_watching(&source->cluster->freshness, clock_monotonic());
}

static void failed(void *context, const struct problem *problem)
{
    const struct tokens_source *source = context;
    freshness_broken(&source->cluster->freshness, problem->text, clock_monotonic());
}

static void stop(void *context)
{
    struct tokens_source *source = context;
    registry_withdraw(&source->fleet->registry, &source->claim);
}

static void release(void *context)
{
    struct tokens_source *source = context;
    cluster_release(source->cluster);
    free(source);
}

bool source_add_tokens(struct fleet *fleet, const char *name, const char *path, struct problem *problem)
{
    static const struct follower_type type = {.kind = "tokens",
                                              .load = load,
                                              .apply = apply,
                                              .discard = discard,
                                              .confirmed = confirmed,
                                              .failed = failed,
                                              .stop = stop,
                                              .release = release};
    struct tokens_source *source = malloc(sizeof *source);
    if (!source)
        return problem_no_memory(problem);
    *source = (struct tokens_source){
        .claim = {.rank = RANK_FLAG, .source = "--tokens"}, .fleet = fleet, .path = path};
    if (!registry_claim(&fleet->registry, &source->claim, name, problem)) {
        release(source);
        return false;
    }
    source->cluster = cluster_hold(source->claim.cluster);
    return follow_now(&fleet->followers, &type, source, path, problem);
}
