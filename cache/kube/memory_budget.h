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

/* Any tenant may be evicted by the calls below, so the caller must be in the middle of none. */

/* If this many more bytes would not fit, evicts the largest tenant and returns true. The caller then asks
 * again, if it still wants them. Otherwise it sets room, which is less than wanted if only small tenants are
 * left. */
MUST_CHECK bool memory_budget_evict_for(struct memory_budget *budget, size_t wanted, size_t *room);

/* Evicts tenants, largest first, until the process is within its limit. */
void memory_budget_check(struct memory_budget *budget);

/* The same, but only if enough bytes have been received since the last check to make it worth measuring. */
void memory_budget_check_if_due(struct memory_budget *budget);
