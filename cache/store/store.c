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
        /* In a large store each step misses the CPU cache, so prefetch both entries that could be next. */
        __builtin_prefetch(&store->entries[low + (middle - low) / 2]);
        __builtin_prefetch(&store->entries[middle + (high - middle) / 2]);
        if (store->entries[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool store_has_id_at(const struct store *store, size_t index, token_id id)
{
    return index < store->count && store->entries[index].id == id;
}

struct record *store_find(const struct store *store, token_id id)
{
    size_t index = store_seek(store, id);
    if (!store_has_id_at(store, index, id))
        return NULL;
    return store->entries[index].secret;
}

static void add_to_totals(struct store *store, const struct record *secret)
{
    store->bytes += record_size(secret);
    store->never_expiring += secret->facts.never_expires;
}

static void subtract_from_totals(struct store *store, const struct record *secret)
{
    store->bytes -= record_size(secret);
    store->never_expiring -= secret->facts.never_expires;
}

static bool check_store_limits(size_t count, size_t bytes, struct problem *problem)
{
    if (count > STORE_MOST_TOKENS || bytes > STORE_MOST_BYTES)
        return problem_too_large(
            problem, "the cluster is over its limit of 1,000,000 tokens or 256 MiB; delete old tokens");
    return true;
}

static bool insert_entry(struct store *store, size_t index, struct record *secret, struct problem *problem)
{
    if (!check_store_limits(store->count + 1, store->bytes + record_size(secret), problem))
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
    memmove(entry + 1, entry, (store->count - index) * sizeof *entry);
    entry->id = secret->facts.id;
    entry->position = (uint32_t)store->count;
    entry->secret = record_hold(secret);
    store->count++;
    add_to_totals(store, secret);
    return true;
}

static void replace_entry_record(struct store *store, struct store_entry *entry, struct record *secret)
{
    struct record *old = entry->secret;
    entry->secret = record_hold(secret);
    add_to_totals(store, secret);
    subtract_from_totals(store, old);
    record_release(old);
}

bool store_put(struct store *store, struct record *secret, struct problem *problem)
{
    size_t index = store_seek(store, secret->facts.id);
    if (!store_has_id_at(store, index, secret->facts.id))
        return insert_entry(store, index, secret, problem);
    struct store_entry *entry = &store->entries[index];
    size_t bytes = store->bytes - record_size(entry->secret) + record_size(secret);
    if (!check_store_limits(store->count, bytes, problem))
        return false;
    replace_entry_record(store, entry, secret);
    return true;
}

struct record *store_take(struct store *store, token_id id)
{
    size_t index = store_seek(store, id);
    if (!store_has_id_at(store, index, id))
        return NULL;
    struct store_entry *entry = &store->entries[index];
    struct record *secret = entry->secret;
    subtract_from_totals(store, secret);
    store->count--;
    memmove(entry, entry + 1, (store->count - index) * sizeof *entry);
    return secret;
}

bool store_append(struct store *store, struct record *secret, struct problem *problem)
{
    return insert_entry(store, store->count, secret, problem);
}

static int compare_store_entries(const void *left, const void *right)
{
    const struct store_entry *a = left;
    const struct store_entry *b = right;
    if (a->id != b->id)
        return (a->id > b->id) - (a->id < b->id);
    return (a->position > b->position) - (a->position < b->position);
}

/* Sorts the entries and leaves one for each ID. Either callback may be NULL. */
static bool seal_entries(struct store *store, store_duplicate_callback *on_duplicate,
                         store_collision_callback *on_collision, void *context, struct problem *problem)
{
    if (store->count > 1)
        qsort(store->entries, store->count, sizeof *store->entries, compare_store_entries);

    /* The loop runs to the end even without memory, so that store_free finds each record exactly once. */
    bool ok = true;
    size_t kept = 0;
    size_t next = 0;
    while (next < store->count) {
        struct store_entry *entry = &store->entries[kept++];
        *entry = store->entries[next++];
        if (!store_has_id_at(store, next, entry->id))
            continue;

        for (; store_has_id_at(store, next, entry->id); next++) {
            const struct store_entry *later = &store->entries[next];
            if (on_collision)
                on_collision(context, entry->id, store->entries[next - 1].position, later->position);
            subtract_from_totals(store, later->secret);
            record_release(later->secret);
        }

        struct record *unreadable = record_for_duplicate(entry->id);
        if (!unreadable) {
            ok = problem_no_memory(problem);
            continue;
        }
        replace_entry_record(store, entry, unreadable);
        if (on_duplicate)
            on_duplicate(context, unreadable);
        record_release(unreadable);
    }
    store->count = kept;
    return ok;
}

bool store_seal(struct store *store, store_duplicate_callback *on_duplicate, void *context,
                struct problem *problem)
{
    return seal_entries(store, on_duplicate, NULL, context, problem);
}

bool store_seal_with_positions(struct store *store, store_collision_callback *on_collision, void *context,
                               struct problem *problem)
{
    return seal_entries(store, NULL, on_collision, context, problem);
}

void store_free(struct store *store)
{
    for (size_t i = 0; i < store->count; i++)
        record_release(store->entries[i].secret);
    free(store->entries);
    *store = (struct store){0};
}
