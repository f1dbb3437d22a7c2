/* One cluster's records, sorted by ID. It knows no network and has no lock.
 * Sorted, not hashed: listings page by ID, relists compare in one pass, and no tenant can choose IDs that
 * collide. */
#pragma once

#include "auth/base/problem.h"
#include "cache/decode/record.h"

#define STORE_MOST_TOKENS 1000000
#define STORE_MOST_BYTES (256 * MIB)

struct store_entry {
    token_id id; /* beside the pointer, so that a search touches one record */
    struct record *secret;
};

/* Zeroed is empty. */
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

/* Borrowed, or NULL. */
struct record *store_find(const struct store *store, token_id id);

/* Adds or replaces. The store takes its own hold. */
MUST_CHECK bool store_put(struct store *store, struct record *secret, struct problem *problem);

/* Hands over the store's hold, or returns NULL. */
MUST_CHECK struct record *store_take(struct store *store, token_id id);

/* For a whole list: append in any order, then seal before any other use. Sealing replaces the records that
 * share an ID with one that is unreadable, and shows it to on_duplicate. */
MUST_CHECK bool store_append(struct store *store, struct record *secret, struct problem *problem);
MUST_CHECK bool store_seal(struct store *store, void (*on_duplicate)(void *context, const struct record *),
                           void *context, struct problem *problem);

void store_free(struct store *store);
