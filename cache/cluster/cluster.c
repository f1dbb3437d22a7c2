#include "cache/cluster/cluster.h"

#include "cache/clock.h"

#include <stdlib.h>
#include <string.h>

static bool is_name_character(char byte)
{
    return is_letter_or_digit(byte) || span_contains(SPAN("_.:@-"), byte);
}

bool cluster_name_valid(struct span name)
{
    return name.size >= 1 && name.size <= CLUSTER_NAME_LONGEST && is_letter_or_digit(name.data[0]) &&
           span_all(name, is_name_character);
}

struct cluster *cluster_create(const char *name, const char *source, int64_t max_staleness,
                               const struct observer *observer)
{
    size_t name_size = strlen(name) + 1;
    struct cluster *cluster = malloc(sizeof *cluster + name_size);
    if (!cluster)
        return NULL;
    *cluster = (struct cluster){.holders = 1,
                                .source = source,
                                .added = clock_wall(),
                                .observer = observer,
                                .store_lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(cluster->name, name, name_size);
    health_init(&cluster->health, max_staleness, observer,
                (struct event){.type = EVENT_CLUSTER_STATE, .cluster = cluster->name});
    history_init(&cluster->history, cluster->added);
    return cluster;
}

struct cluster *cluster_hold(struct cluster *cluster)
{
    atomic_fetch_add(&cluster->holders, 1);
    return cluster;
}

void cluster_release(struct cluster *cluster)
{
    if (!cluster || atomic_fetch_sub(&cluster->holders, 1) > 1)
        return;
    store_free(&cluster->store);
    history_destroy(&cluster->history);
    health_destroy(&cluster->health);
    pthread_mutex_destroy(&cluster->store_lock);
    free(cluster);
}

/* The store is locked. */
static struct secret *hold_stored(struct cluster *cluster, token_id id)
{
    struct secret *secret = store_find(&cluster->store, id);
    return secret ? secret_hold(secret) : NULL;
}

/* The store is locked, so that it can't change between the reading of its health and the search. */
static struct lookup look_up(struct cluster *cluster, token_id id, int64_t now)
{
    enum cache_state state = health_state(&cluster->health, now);
    struct lookup lookup = {.outcome = LOOKUP_ERROR, .failure = cache_state_failure(state)};
    switch (state) {
    case CACHE_LIVE:
        lookup.secret = hold_stored(cluster, id);
        if (lookup.secret)
            lookup.outcome = LOOKUP_FOUND;
        else if (!cluster->store.incomplete)
            lookup.outcome = LOOKUP_NOT_FOUND;
        break;
    case CACHE_INTERRUPTED:
        lookup.secret = hold_stored(cluster, id);
        if (lookup.secret)
            lookup.outcome = LOOKUP_FOUND_EARLIER;
        break;
    case CACHE_SYNCING:
    case CACHE_STALE:
        break;
    }
    return lookup;
}

struct lookup cluster_lookup(struct cluster *cluster, token_id id, int64_t monotonic_now)
{
    pthread_mutex_lock(&cluster->store_lock);
    struct lookup lookup = look_up(cluster, id, monotonic_now);
    pthread_mutex_unlock(&cluster->store_lock);
    return lookup;
}

static struct lookup look_up_now(void *cluster, token_id id)
{
    return cluster_lookup(cluster, id, clock_monotonic());
}

struct secret_lister cluster_lister(struct cluster *cluster)
{
    return (struct secret_lister){look_up_now, cluster};
}

struct secret *cluster_peek(struct cluster *cluster, token_id id)
{
    pthread_mutex_lock(&cluster->store_lock);
    struct secret *secret = hold_stored(cluster, id);
    pthread_mutex_unlock(&cluster->store_lock);
    return secret;
}

size_t cluster_page(struct cluster *cluster, token_id first, struct secret **out, size_t most)
{
    size_t count = 0;
    pthread_mutex_lock(&cluster->store_lock);
    for (size_t i = store_seek(&cluster->store, first); i < cluster->store.count && count < most; i++)
        out[count++] = secret_hold(cluster->store.entries[i].secret);
    pthread_mutex_unlock(&cluster->store_lock);
    return count;
}

void cluster_mark_twins(struct cluster *cluster, struct secret *const *secrets, size_t count,
                        const struct cluster **twins)
{
    const struct store *store = &cluster->store;
    pthread_mutex_lock(&cluster->store_lock);
    /* Each side skips to the other's next ID, so a cluster with nothing in this range costs one search. */
    for (size_t i = 0; i < count;) {
        size_t at = store_seek(store, secrets[i]->facts.id);
        if (at == store->count || store->entries[at].id > secrets[count - 1]->facts.id)
            break;
        while (secrets[i]->facts.id < store->entries[at].id)
            i++;
        if (secrets[i]->facts.id > store->entries[at].id)
            continue;
        if (secret_same_token(secrets[i], store->entries[at].secret))
            twins[i] = cluster;
        i++;
    }
    pthread_mutex_unlock(&cluster->store_lock);
}

struct token_counts cluster_count(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->store_lock);
    struct token_counts counts = {cluster->store.count, cluster->store.never_expiring};
    pthread_mutex_unlock(&cluster->store_lock);
    return counts;
}

/* No lock: only the calling thread changes the store. */
static void remember_deletions(struct cluster *cluster, const struct store *old)
{
    const struct store *current = &cluster->store;
    struct instant now = clock_wall();
    size_t next = 0;
    for (size_t i = 0; i < old->count; i++) {
        token_id id = old->entries[i].id;
        while (next < current->count && current->entries[next].id < id)
            next++;
        if (next == current->count || current->entries[next].id != id)
            history_deleted(&cluster->history, old->entries[i].secret, now);
    }
}

void cluster_replace(struct cluster *cluster, struct store *sealed)
{
    pthread_mutex_lock(&cluster->store_lock);
    struct store old = cluster->store;
    cluster->store = *sealed;
    pthread_mutex_unlock(&cluster->store_lock);
    *sealed = (struct store){0};
    cluster->relists += cluster->has_listed;
    cluster->has_listed = true;
    remember_deletions(cluster, &old);
    store_free(&old);
}

bool cluster_put(struct cluster *cluster, struct secret *secret, struct problem *problem)
{
    pthread_mutex_lock(&cluster->store_lock);
    bool ok = store_put(&cluster->store, secret, problem);
    pthread_mutex_unlock(&cluster->store_lock);
    return ok;
}

static struct secret *take_stored(struct cluster *cluster, token_id id)
{
    pthread_mutex_lock(&cluster->store_lock);
    struct secret *secret = store_take(&cluster->store, id);
    pthread_mutex_unlock(&cluster->store_lock);
    return secret;
}

void cluster_delete(struct cluster *cluster, token_id id)
{
    struct secret *secret = take_stored(cluster, id);
    if (secret)
        history_deleted(&cluster->history, secret, clock_wall());
    secret_release(secret);
}

void cluster_lose(struct cluster *cluster, token_id id, const struct problem *cause)
{
    health_broken(&cluster->health, cause->text, clock_monotonic());
    secret_release(take_stored(cluster, id));
}
