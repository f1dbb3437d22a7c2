/* One cluster's records, in an array sorted by ID. It has no lock, so its owner must serialize changes.
 * An array suits better than a hash table: listings page by ID, a relist is compared in one pass, and no
 * tenant can choose IDs that collide. */
#pragma once

#include "auth/base/problem.h"
#include "cache/decode/record.h"

#define STORE_MOST_TOKENS 1000000
#define STORE_MOST_BYTES (256 * MIB)

struct store_entry {
    token_id id;       /* a copy of the record's, so that a search reads only the array */
    uint32_t position; /* how many were appended before it; used only in sealing */
    struct record *secret;
};

/* A zeroed store is empty. */
struct store {
    struct store_entry *entries;
    size_t count;
    size_t capacity;
    size_t bytes;
    size_t never_expiring;
    bool incomplete; /* its list held an object with no name, so a miss proves nothing */
};

/* The index of the first entry whose ID is at least id; count if there is none. */
size_t store_seek(const struct store *store, token_id id);

/* The record is borrowed until the store next changes. NULL if there is none. */
struct record *store_find(const struct store *store, token_id id);

/* Adds the record, or replaces the one with its ID. The store takes its own reference. */
MUST_CHECK bool store_put(struct store *store, struct record *secret, struct problem *problem);

/* Removes the record and returns it for the caller to release. NULL if there is none. */
MUST_CHECK struct record *store_take(struct store *store, token_id id);

/* To load a whole list, append its records in any order, then seal the store before any other use. */
MUST_CHECK bool store_append(struct store *store, struct record *secret, struct problem *problem);

/* Sorts the store. Records that share an ID are replaced by a single unreadable one, so that none of them
 * authenticates, and on_duplicate borrows that one. After a failure the store is fit only to be freed. */
typedef void store_duplicate_callback(void *context, const struct record *unreadable);
MUST_CHECK bool store_seal(struct store *store, store_duplicate_callback *on_duplicate, void *context,
                           struct problem *problem);

/* Seals in the same way, but reports each record that repeats an ID, together with the previous record that
 * had that ID. Positions count the calls to store_append, from zero. */
typedef void store_collision_callback(void *context, token_id id, size_t earlier, size_t later);
MUST_CHECK bool store_seal_with_positions(struct store *store, store_collision_callback *on_collision,
                                          void *context, struct problem *problem);

/* Releases every record and leaves the store empty. */
void store_free(struct store *store);
