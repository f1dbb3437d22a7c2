/* --tokens: a cluster made of Secret manifests. */
#include "cache/clock.h"
#include "cache/sources/manifest_set.h"
#include "cache/sources/sources.h"

#include <stdlib.h>
#include <string.h>

struct tokens_source {
    struct name_claim claim;
    struct fleet *fleet;
    struct cluster *cluster; /* held, since a load can outlast the claim */
    struct manifest_set manifests;
    struct manifest_update update; /* the latest; these two belong to a load while one runs */
    bool has_started;
    bool is_broken;
    struct problem logged; /* the fault, while it is broken */
};

static void tokens_discard(void *loaded)
{
    struct manifest_update *update = loaded;
    if (update->list)
        token_batch_free(update->list);
    update->list = NULL;
}

static void *tokens_load(void *context, struct file_set *files, struct problem *problem)
{
    (void)problem;
    struct tokens_source *source = context;
    manifest_set_update(&source->manifests, files, &source->update);
    return &source->update;
}

static void tokens_failed(void *context, const struct problem *problem)
{
    struct tokens_source *source = context;
    source->is_broken = true;
    source->logged = *problem;
    freshness_broken(&source->cluster->freshness, problem->text, clock_monotonic());
}

static void tokens_log_reload(const struct tokens_source *source, const struct problem *fault)
{
    observer_reload(&source->fleet->observer, "tokens", source->manifests.path, fault);
}

static void tokens_report_fault(struct tokens_source *source)
{
    const struct manifest_update *update = &source->update;
    if (!source->is_broken || strcmp(source->logged.text, update->fault.text) != 0)
        tokens_log_reload(source, &update->fault);
    tokens_failed(source, &update->fault);
    /* A review waits only while some change is on its way. */
    if (update->settling)
        freshness_refused(&source->cluster->freshness, 0);
    else
        freshness_refused(&source->cluster->freshness, INT64_MAX);
}

static void tokens_report_current(struct tokens_source *source, int64_t time)
{
    source->is_broken = false;
    freshness_listed(&source->cluster->freshness, time);
    freshness_watching(&source->cluster->freshness, clock_monotonic());
}

static bool tokens_apply(void *context, void *loaded, struct problem *problem)
{
    struct tokens_source *source = context;
    struct manifest_update *update = loaded;
    struct freshness *freshness = &source->cluster->freshness;
    bool is_first = !source->has_started;
    bool has_list = update->list != NULL;
    source->has_started = true;
    if (is_first && update->failed) {
        *problem = update->fault;
        tokens_discard(update);
        return false;
    }

    /* Reviews must be held from before the store changes, in case this list has only part of a change. */
    bool is_behind = update->settling || update->failed;
    if (is_behind)
        freshness_not_watching(freshness, 0);
    if (has_list)
        token_batch_apply_list(update->list);
    tokens_discard(update);
    /* A folder that never stops changing must leave the syncing state too. No review has come yet. */
    if (is_first && is_behind) {
        tokens_report_current(source, source->manifests.checked_at);
        freshness_not_watching(freshness, 0);
    }
    if (update->complete_at != 0)
        freshness_listed(freshness, update->complete_at);

    if (update->failed) {
        tokens_report_fault(source);
        return true;
    }
    if (!update->settling)
        tokens_report_current(source, update->complete_at);
    else if (source->is_broken && has_list)
        tokens_failed(source, &(struct problem){.text = "the latest changes are still on their way"});
    if (has_list && !is_first)
        tokens_log_reload(source, NULL);
    return true;
}

static void tokens_confirmed(void *context, int64_t time)
{
    struct tokens_source *source = context;
    if (!source->manifests.merge_failed)
        source->manifests.checked_at = time;
    if (!source->update.settling && !source->update.failed)
        tokens_report_current(source, time);
}

static int64_t tokens_next_load(void *context)
{
    const struct tokens_source *source = context;
    return source->update.next_update;
}

static void tokens_stop(void *context)
{
    struct tokens_source *source = context;
    registry_withdraw(&source->fleet->registry, &source->claim, source->cluster->name);
}

static void tokens_free(void *context)
{
    struct tokens_source *source = context;
    manifest_set_free(&source->manifests);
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
    .next_load = tokens_next_load,
};

bool source_add_tokens(struct fleet *fleet, const char *name, const char *path, struct problem *problem)
{
    struct tokens_source *source = malloc(sizeof *source);
    if (!source)
        return problem_no_memory(problem);
    *source = (struct tokens_source){.claim = {.kind = SOURCE_FLAG, .flag = "--tokens"}, .fleet = fleet};
    struct cluster *cluster = registry_claim(&fleet->registry, &source->claim, name, problem);
    if (!cluster) {
        free(source);
        return false;
    }
    source->cluster = cluster_hold(cluster);
    source->manifests = (struct manifest_set){.path = path, .cluster = cluster};
    return follow_now(&fleet->followers, &tokens_follower, source, path, problem);
}
