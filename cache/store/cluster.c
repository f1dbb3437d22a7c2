#include "cache/store/cluster.h"

#include "auth/base/public_words.h"
#include "cache/clock.h"

#include <stdlib.h>
#include <string.h>

static bool is_name_character(char byte)
{
    return is_letter_or_digit(byte) || span_contains(SPAN("_.:@-"), byte);
}

bool cluster_name_valid(struct span name)
{
    if (name.size == 0 || name.size > CLUSTER_NAME_LONGEST)
        return false;
    if (!is_letter_or_digit(name.data[0]))
        return false;
    return span_all(name, is_name_character);
}

struct cluster *cluster_create(const char *name, const char *source, int64_t max_staleness,
                               const struct observer *observer)
{
    size_t name_size = strlen(name) + 1;
    struct cluster *cluster = malloc(sizeof *cluster + name_size);
    if (!cluster)
        return NULL;
    if (!public_words_add(name)) {
        free(cluster);
        return NULL;
    }
    *cluster = (struct cluster){.holders = 1,
                                .source = source,
                                .added = clock_wall(),
                                .observer = observer,
                                .store_lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(cluster->name, name, name_size);
    freshness_init(&cluster->freshness, max_staleness, observer,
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
    if (!cluster)
        return;
    if (atomic_fetch_sub(&cluster->holders, 1) > 1)
        return;
    public_words_remove(cluster->name);
    store_free(&cluster->store);
    history_destroy(&cluster->history);
    freshness_destroy(&cluster->freshness);
    pthread_mutex_destroy(&cluster->store_lock);
    free(cluster);
}

/* The store is locked. */
static struct record *hold_stored(struct cluster *cluster, token_id id)
{
    struct record *record = store_find(&cluster->store, id);
    if (!record)
        return NULL;
    return record_hold(record);
}

static struct lookup cluster_lister_get(void *context, token_id id)
{
    struct cluster_lister *lister = context;
    struct cluster *cluster = lister->cluster;
    record_release(lister->found);

    /* One lock covers both, so that the store can't change between the reading of its state and the search.
     */
    pthread_mutex_lock(&cluster->store_lock);
    struct trust trust = freshness_trust(&cluster->freshness, lister->asked_at, clock_monotonic());
    lister->found = hold_stored(cluster, id);
    bool incomplete = cluster->store.incomplete;
    pthread_mutex_unlock(&cluster->store_lock);

    lister->worth_waiting = trust.worth_waiting;
    struct lookup error = {.outcome = LOOKUP_ERROR, .failure = cache_state_failure(trust.state)};
    if (!trust.may_grant)
        return error;
    if (lister->found && trust.may_skip)
        return (struct lookup){.outcome = LOOKUP_FOUND, .secret = &lister->found->facts};
    if (lister->found)
        return (struct lookup){LOOKUP_FOUND_OUTDATED, error.failure, &lister->found->facts};
    if (!trust.may_skip || incomplete)
        return error;
    return (struct lookup){.outcome = LOOKUP_NOT_FOUND};
}

struct secret_lister cluster_lister_open(struct cluster_lister *lister, struct cluster *cluster)
{
    *lister = (struct cluster_lister){.cluster = cluster, .asked_at = clock_monotonic()};
    return (struct secret_lister){cluster_lister_get, lister};
}

void cluster_lister_close(struct cluster_lister *lister)
{
    record_release(lister->found);
    *lister = (struct cluster_lister){0};
}

bool cluster_has(struct cluster *cluster, token_id id)
{
    pthread_mutex_lock(&cluster->store_lock);
    bool found = store_find(&cluster->store, id) != NULL;
    pthread_mutex_unlock(&cluster->store_lock);
    return found;
}

struct record *cluster_peek(struct cluster *cluster, token_id id)
{
    pthread_mutex_lock(&cluster->store_lock);
    struct record *record = hold_stored(cluster, id);
    pthread_mutex_unlock(&cluster->store_lock);
    return record;
}

size_t cluster_page(struct cluster *cluster, token_id first, struct record **out, size_t most)
{
    size_t count = 0;
    pthread_mutex_lock(&cluster->store_lock);
    for (size_t i = store_seek(&cluster->store, first); i < cluster->store.count && count < most; i++)
        out[count++] = record_hold(cluster->store.entries[i].secret);
    pthread_mutex_unlock(&cluster->store_lock);
    return count;
}

void cluster_mark_twins(struct cluster *cluster, struct record *const *records, size_t count,
                        const struct cluster **twins)
{
    const struct store *store = &cluster->store;
    pthread_mutex_lock(&cluster->store_lock);
    /* Each side skips to the other's next ID, so a cluster with nothing in this range costs one search. */
    for (size_t i = 0; i < count;) {
        size_t at = store_seek(store, records[i]->facts.id);
        if (at == store->count || store->entries[at].id > records[count - 1]->facts.id)
            break;
        while (records[i]->facts.id < store->entries[at].id)
            i++;
        if (records[i]->facts.id > store->entries[at].id)
            continue;
        if (record_same_token(records[i], store->entries[at].secret))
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

/* Both stores are sorted, so one pass finds the IDs that only the old one has. No lock is needed, since only
 * the calling thread changes the store. */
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
    cluster->twin_mark = 0;
    cluster->store = *sealed;
    pthread_mutex_unlock(&cluster->store_lock);
    *sealed = (struct store){0};
    if (cluster->has_listed)
        cluster->relists++;
    cluster->has_listed = true;
    remember_deletions(cluster, &old);
    store_free(&old);
}

void cluster_drop_store(struct cluster *cluster)
{
    pthread_mutex_lock(&cluster->store_lock);
    struct store old = cluster->store;
    cluster->store = (struct store){0};
    pthread_mutex_unlock(&cluster->store_lock);
    store_free(&old);
}

bool cluster_put(struct cluster *cluster, struct record *record, struct problem *problem)
{
    pthread_mutex_lock(&cluster->store_lock);
    cluster->twin_mark = 0;
    bool ok = store_put(&cluster->store, record, problem);
    pthread_mutex_unlock(&cluster->store_lock);
    return ok;
}

static struct record *take_stored(struct cluster *cluster, token_id id)
{
    pthread_mutex_lock(&cluster->store_lock);
    struct record *record = store_take(&cluster->store, id);
    pthread_mutex_unlock(&cluster->store_lock);
    return record;
}

void cluster_delete(struct cluster *cluster, token_id id)
{
    struct record *record = take_stored(cluster, id);
    if (record)
        history_deleted(&cluster->history, record, clock_wall());
    record_release(record);
}

void cluster_lose(struct cluster *cluster, token_id id, const struct problem *cause)
{
    freshness_broken(&cluster->freshness, cause->text, clock_monotonic());
    record_release(take_stored(cluster, id));
}
