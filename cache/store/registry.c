#include "cache/store/registry.h"

#include <stdlib.h>
#include <string.h>

/* An entry outlives its cluster where that keeps a lower source from taking the name. */
struct registry_entry {
    enum source_kind highest;        /* that has ever held the name */
    const struct name_claim *holder; /* these two are NULL while nobody does */
    struct cluster *cluster;
    char name[];
};

void registry_init(struct registry *registry, int64_t max_staleness, const struct observer *observer)
{
    /* With the default kind of lock, a steady stream of reviews could keep a writer out for good. */
    *registry = (struct registry){.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                                  .max_staleness = max_staleness,
                                  .observer = observer};
}

void registry_destroy(struct registry *registry)
{
    for (struct registry_entry *entry = name_table_first(&registry->entries); entry;
         entry = name_table_next(entry))
        cluster_release(entry->cluster);
    name_table_clear(&registry->entries);
    pthread_rwlock_destroy(&registry->lock);
}

static struct registry_entry *find_entry(const struct registry *registry, const char *name)
{
    return name_table_find(&registry->entries, span_of(name));
}

static struct registry_entry *add_entry(struct registry *registry, const char *name)
{
    pthread_rwlock_wrlock(&registry->lock);
    struct registry_entry *entry =
        name_table_add(&registry->entries, span_of(name), offsetof(struct registry_entry, name));
    pthread_rwlock_unlock(&registry->lock);
    return entry;
}

/* A tenant can write a discovered Secret, but not a file or a flag, so it must never take their names. */
static bool source_outranks(enum source_kind kind, enum source_kind other)
{
    switch (kind) {
    case SOURCE_FLAG:
        return other == SOURCE_FOLDER || other == SOURCE_DISCOVERY;
    case SOURCE_FOLDER:
        return other == SOURCE_DISCOVERY;
    case SOURCE_DISCOVERY:
        break;
    }
    return false;
}

static bool may_claim(const struct registry_entry *entry, const struct name_claim *claim,
                      struct problem *problem)
{
    if (!entry)
        return true;
    if (source_outranks(entry->highest, claim->kind))
        return problem_set(problem, "the name %s belongs to a source that outranks %s", entry->name,
                           claim->flag);
    if (!entry->holder || entry->holder == claim)
        return true;
    if (source_outranks(claim->kind, entry->holder->kind))
        return true;
    return problem_set(problem, "the name %s is already taken, through %s", entry->name, entry->holder->flag);
}

static void announce_cluster(const struct registry *registry, enum event_type type,
                             const struct cluster *cluster, const char *message)
{
    observer_notify(registry->observer, (struct event){.type = type,
                                                       .message = message,
                                                       .cluster = cluster->name,
                                                       .source = cluster->source});
}

/* claim and cluster are NULL to leave the name empty. why explains the removal of the old cluster. */
static void replace_cluster(struct registry *registry, struct registry_entry *entry,
                            const struct name_claim *claim, struct cluster *cluster, const char *why)
{
    struct cluster *old = entry->cluster;
    if (entry->holder && entry->holder->on_evicted)
        entry->holder->on_evicted(entry->holder->context);
    if (old)
        announce_cluster(registry, EVENT_CLUSTER_REMOVED, old, why);
    entry->holder = claim;
    pthread_rwlock_wrlock(&registry->lock);
    entry->cluster = cluster;
    pthread_rwlock_unlock(&registry->lock);
    /* Reviews that were held for the old cluster must look the name up again. */
    if (old)
        freshness_wake_waiters(&old->freshness);
    cluster_release(old);
}

struct cluster *registry_claim(struct registry *registry, const struct name_claim *claim, const char *name,
                               struct problem *problem)
{
    struct registry_entry *entry = find_entry(registry, name);
    if (!may_claim(entry, claim, problem))
        return NULL;
    struct cluster *cluster = cluster_create(name, claim->flag, registry->max_staleness, registry->observer);
    if (cluster && !entry)
        entry = add_entry(registry, name);
    if (!cluster || !entry) {
        cluster_release(cluster);
        problem_no_memory(problem);
        return NULL;
    }
    const char *why = "a source that outranks this one took its name";
    if (entry->holder == claim)
        why = "it is now another server, CA or tenant, and starts afresh";
    replace_cluster(registry, entry, claim, cluster, why);
    entry->highest = claim->kind;
    announce_cluster(registry, EVENT_CLUSTER_ADDED, cluster, "syncing");
    return cluster;
}

void registry_withdraw(struct registry *registry, const struct name_claim *claim, const char *name)
{
    struct registry_entry *entry = find_entry(registry, name);
    if (!entry || entry->holder != claim)
        return;
    replace_cluster(registry, entry, NULL, NULL, "its source no longer gives it");
    /* The entry stays where it keeps a lower source from taking the name. */
    if (entry->highest != SOURCE_DISCOVERY)
        return;
    pthread_rwlock_wrlock(&registry->lock);
    name_table_remove(&registry->entries, entry);
    pthread_rwlock_unlock(&registry->lock);
}

const struct name_claim *registry_claim_of(const struct registry *registry, const struct cluster *cluster)
{
    const struct registry_entry *entry = find_entry(registry, cluster->name);
    if (!entry || entry->cluster != cluster)
        return NULL;
    return entry->holder;
}

void registry_hurry(struct registry *registry, const struct cluster *cluster)
{
    const struct name_claim *claim = registry_claim_of(registry, cluster);
    if (claim && claim->on_demand)
        claim->on_demand(claim->context);
}

struct cluster *registry_find(struct registry *registry, const char *name)
{
    struct cluster *cluster = NULL;
    pthread_rwlock_rdlock(&registry->lock);
    const struct registry_entry *entry = find_entry(registry, name);
    if (entry && entry->cluster)
        cluster = cluster_hold(entry->cluster);
    pthread_rwlock_unlock(&registry->lock);
    return cluster;
}

void registry_each(struct registry *registry, void (*visit)(void *context, struct cluster *), void *context)
{
    for (const struct registry_entry *entry = name_table_first(&registry->entries); entry;
         entry = name_table_next(entry))
        if (entry->cluster)
            visit(context, entry->cluster);
}

struct list_builder {
    struct cluster_list *list;
    cluster_filter *matches; /* NULL for all */
    const void *context;
};

static void add_to_list(void *context, struct cluster *cluster)
{
    const struct list_builder *builder = context;
    if (builder->matches && !builder->matches(builder->context, cluster))
        return;
    builder->list->items[builder->list->count++] = cluster_hold(cluster);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct cluster *const *)a)->name, (*(struct cluster *const *)b)->name);
}

bool registry_list_matching(struct registry *registry, cluster_filter *matches, const void *context,
                            struct cluster_list *out)
{
    pthread_rwlock_rdlock(&registry->lock);
    *out = (struct cluster_list){
        .items = calloc(name_table_count(&registry->entries) + 1, sizeof(struct cluster *))};
    if (out->items)
        registry_each(registry, add_to_list, &(struct list_builder){out, matches, context});
    pthread_rwlock_unlock(&registry->lock);
    if (out->items)
        qsort(out->items, out->count, sizeof(struct cluster *), compare_names);
    return out->items != NULL;
}

bool registry_list(struct registry *registry, struct cluster_list *out)
{
    return registry_list_matching(registry, NULL, NULL, out);
}

void cluster_list_free(struct cluster_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        cluster_release(list->items[i]);
    free(list->items);
    *list = (struct cluster_list){0};
}
