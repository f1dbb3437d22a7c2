/* --max-memory. It measures the whole process, so libraries and fragmentation count too. When memory runs
 * short, the tenant that holds the most is made to drop it. Event loop only. */
#pragma once

#include "auth/base/span.h"

/* A tenant. Its owner sets the first three fields. */
struct memory_user {
    size_t (*bytes_held)(void *context);
    void (*evict)(void *context); /* frees those bytes, and fails the tenant */
    void *context;
    struct memory_user *prev, *next;
};

/* Zeroed has no limit. */
struct memory_budget {
    size_t limit;
    struct memory_user *users;
    size_t being_freed; /* held by a decoding thread for an owner that has gone */
    size_t received_since_check;
    int64_t trimmed_at;
    bool exhausted; /* at the last check, with no large tenant left to evict */
};

void memory_budget_add_user(struct memory_budget *budget, struct memory_user *user);
void memory_budget_remove_user(struct memory_budget *budget, struct memory_user *user);

/* Evicts tenants, largest first, until this many more bytes would fit. Any tenant may go, so the caller must
 * be in the middle of none. Returns the room that there then is, which is less if only small tenants are
 * left. */
size_t memory_budget_make_room(struct memory_budget *budget, size_t wanted);

/* The same, but only if enough bytes have been received since it was last called to make it worth measuring.
 */
void memory_budget_check_if_due(struct memory_budget *budget);
