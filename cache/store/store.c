#include "cache/store/store.h"

#include "cache/decode/inspect.h"

#include <stdlib.h>
#include <string.h>

size_t store_seek(const struct store *store, token_id id)
{
    size_t low = 0;
    size_t high = store->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        /* In a large store each step misses the cache, so fetch both of the next. */
        __builtin_prefetch(&store->entries[low + (middle - low) / 2]);
        __builtin_prefetch(&store->entries[middle + (high - middle) / 2]);
        if (store->entries[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool holds_at(const struct store *store, size_t index, token_id id)
{
    return index < store->count && store->entries[index].id == id;
}

struct record *store_find(const struct store *store, token_id id)
{
    size_t index = store_seek(store, id);
    return holds_at(store, index, id) ? store->entries[index].secret : NULL;
}

static struct store_entry admit(struct store *store, struct record *secret)
{
    store->bytes += record_size(secret);
    store->never_expiring += secret->facts.never_expires;
    return (struct store_entry){secret->facts.id, record_hold(secret)};
}

static struct record *dismiss(struct store *store, struct record *secret)
{
    store->bytes -= record_size(secret);
    store->never_expiring -= secret->facts.never_expires;
    return secret;
}

static bool within_limits(size_t count, size_t bytes, struct problem *problem)
{
    return (count <= STORE_MOST_TOKENS && bytes <= STORE_MOST_BYTES) ||
           problem_too_large(
               problem, "the cluster is over its limit of 1,000,000 tokens or 256 MiB; delete old tokens");
}

static bool insert(struct store *store, size_t index, struct record *secret, struct problem *problem)
{
    if (!within_limits(store->count + 1, store->bytes + record_size(secret), problem))
        return false;
    if (store->count == store->capacity) {
        size_t capacity = store->capacity + store->capacity / 2 + 8;
        struct store_entry *entries = realloc(store->entries, capacity * sizeof *entries);
        if (!entries)
            return problem_no_memory(problem);
        store->entries = entries;
        store->capacity = capacity;
    }
    struct store_entry *entry = &store->entries[index];
    memmove(entry + 1, entry, (store->count++ - index) * sizeof *entry);
    *entry = admit(store, secret);
    return true;
}

bool store_put(struct store *store, struct record *secret, struct problem *problem)
{
    size_t index = store_seek(store, secret->facts.id);
    if (!holds_at(store, index, secret->facts.id))
        return insert(store, index, secret, problem);
    struct record *old = store->entries[index].secret;
    if (!within_limits(store->count, store->bytes - record_size(old) + record_size(secret), problem))
        return false;
    store->entries[index] = admit(store, secret);
    record_release(dismiss(store, old));
    return true;
}

struct record *store_take(struct store *store, token_id id)
{
    size_t index = store_seek(store, id);
    if (!holds_at(store, index, id))
        return NULL;
    struct store_entry *entry = &store->entries[index];
    struct record *secret = dismiss(store, entry->secret);
    memmove(entry, entry + 1, (--store->count - index) * sizeof *entry);
    return secret;
}

bool store_append(struct store *store, struct record *secret, struct problem *problem)
{
    return insert(store, store->count, secret, problem);
}

static int compare_entries(const void *left, const void *right)
{
    token_id a = ((const struct store_entry *)left)->id;
    token_id b = ((const struct store_entry *)right)->id;
    return (a > b) - (a < b);
}

static bool replace_with_duplicate(struct store *store, struct store_entry *entry)
{
    struct record *duplicate = record_for_duplicate(entry->id);
    if (!duplicate)
        return false;
    record_release(dismiss(store, entry->secret));
    *entry = admit(store, duplicate);
    record_release(duplicate);
    return true;
}

bool store_seal(struct store *store, void (*on_duplicate)(void *context, const struct record *),
                void *context, struct problem *problem)
{
    if (store->count > 1)
        qsort(store->entries, store->count, sizeof *store->entries, compare_entries);
    bool ok = true;
    size_t kept = 0;
    for (size_t next = 0; next < store->count; kept++) {
        struct store_entry *entry = &store->entries[kept];
        *entry = store->entries[next++];
        if (!holds_at(store, next, entry->id))
            continue;
        while (holds_at(store, next, entry->id))
            record_release(dismiss(store, store->entries[next++].secret));
        if (replace_with_duplicate(store, entry))
            on_duplicate(context, entry->secret);
        else
            ok = problem_no_memory(problem);
    }
    store->count = kept;
    return ok;
}

void store_free(struct store *store)
{
    for (size_t i = 0; i < store->count; i++)
        record_release(store->entries[i].secret);
    free(store->entries);
    *store = (struct store){0};
}
