#include "cache/store/registry.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

/* An entry outlives its cluster where that keeps a lower source from taking the name. */
struct registry_entry {
    UT_hash_handle hh;
    enum rank highest;
    struct claim *holder;
    struct cluster *cluster;
    char name[];
};

void registry_init(struct registry *registry, int64_t max_staleness, const struct observer *observer)
{
    /* Reviews never pause, so by default they could keep a writer out for good. */
    *registry = (struct registry){.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                                  .max_staleness = max_staleness,
                                  .observer = observer};
}

void registry_destroy(struct registry *registry)
{
    struct registry_entry *entry = registry->entries;
    HASH_CLEAR(hh, registry->entries);
    while (entry) {
        struct registry_entry *next = entry->hh.next;
        cluster_release(entry->cluster);
        free(entry);
        entry = next;
    }
    pthread_rwlock_destroy(&registry->lock);
}

static struct registry_entry *find_entry(const struct registry *registry, const char *name)
{
    struct registry_entry *entry;
    HASH_FIND_STR(registry->entries, name, entry);
    return entry;
}

static struct registry_entry *add_entry(struct registry *registry, const char *name)
{
    size_t length = strlen(name);
    struct registry_entry *entry = calloc(1, sizeof *entry + length + 1);
    if (!entry)
        return NULL;
    memcpy(entry->name, name, length + 1);
    pthread_rwlock_wrlock(&registry->lock);
    HASH_ADD_KEYPTR(hh, registry->entries, entry->name, (unsigned)length, entry);
    pthread_rwlock_unlock(&registry->lock);
    if (entry->hh.tbl)
        return entry;
    free(entry);
    return NULL;
}

static void announce(const struct registry *registry, enum event_type type, const struct cluster *cluster,
                     const char *message)
{
    observer_notify(registry->observer, (struct event){.type = type,
                                                       .message = message,
                                                       .cluster = cluster->name,
                                                       .source = cluster->source});
}

/* cluster and claim are NULL to leave the name empty. */
static void hand_over(struct registry *registry, struct registry_entry *entry, struct claim *claim,
                      struct cluster *cluster, const char *why)
{
    struct cluster *old = entry->cluster;
    if (old && entry->holder) {
        if (entry->holder->stop)
            entry->holder->stop(entry->holder);
        entry->holder->cluster = NULL;
        announce(registry, EVENT_CLUSTER_REMOVED, old, why);
    }
    entry->holder = claim;
    pthread_rwlock_wrlock(&registry->lock);
    entry->cluster = cluster;
    pthread_rwlock_unlock(&registry->lock);
    cluster_release(old);
}

bool registry_claim(struct registry *registry, struct claim *claim, const char *name, struct problem *problem)
{
    struct registry_entry *entry = find_entry(registry, name);
    if (entry && entry->highest > claim->rank)
        return problem_set(problem, "the name %s belongs to a source that outranks %s", name, claim->source);
    if (entry && entry->holder && entry->holder != claim && entry->highest == claim->rank)
        return problem_set(problem, "the name %s is already taken, through %s", name, entry->holder->source);

    struct cluster *cluster =
        cluster_create(name, claim->source, registry->max_staleness, registry->observer);
    if (!cluster || (!entry && !(entry = add_entry(registry, name)))) {
        cluster_release(cluster);
        return problem_no_memory(problem);
    }
    hand_over(registry, entry, claim, cluster,
              entry->holder == claim ? "it is now another server, CA or tenant, and starts afresh"
                                     : "a source that outranks this one took its name");
    entry->highest = claim->rank;
    claim->cluster = cluster;
    announce(registry, EVENT_CLUSTER_ADDED, cluster, "syncing");
    return true;
}

void registry_withdraw(struct registry *registry, struct claim *claim)
{
    if (!claim->cluster)
        return;
    struct registry_entry *entry = find_entry(registry, claim->cluster->name);
    hand_over(registry, entry, NULL, NULL, "its source no longer gives it");
    if (entry->highest > RANK_DISCOVERY)
        return;
    pthread_rwlock_wrlock(&registry->lock);
    HASH_DELETE(hh, registry->entries, entry);
    pthread_rwlock_unlock(&registry->lock);
    free(entry);
}

struct cluster *registry_find(struct registry *registry, const char *name)
{
    pthread_rwlock_rdlock(&registry->lock);
    const struct registry_entry *entry = find_entry(registry, name);
    struct cluster *cluster = entry && entry->cluster ? cluster_hold(entry->cluster) : NULL;
    pthread_rwlock_unlock(&registry->lock);
    return cluster;
}

void registry_each(struct registry *registry, void (*visit)(void *context, struct cluster *), void *context)
{
    for (const struct registry_entry *entry = registry->entries; entry; entry = entry->hh.next)
        if (entry->cluster)
            visit(context, entry->cluster);
}

static void add_to_list(void *context, struct cluster *cluster)
{
    struct cluster_list *list = context;
    list->items[list->count++] = cluster_hold(cluster);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct cluster *const *)a)->name, (*(struct cluster *const *)b)->name);
}

bool registry_list(struct registry *registry, struct cluster_list *out)
{
    pthread_rwlock_rdlock(&registry->lock);
    *out =
        (struct cluster_list){.items = calloc(HASH_COUNT(registry->entries) + 1, sizeof(struct cluster *))};
    if (out->items)
        registry_each(registry, add_to_list, out);
    pthread_rwlock_unlock(&registry->lock);
    if (out->items)
        qsort(out->items, out->count, sizeof(struct cluster *), compare_names);
    return out->items != NULL;
}

void cluster_list_free(struct cluster_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        cluster_release(list->items[i]);
    free(list->items);
    *list = (struct cluster_list){0};
}
