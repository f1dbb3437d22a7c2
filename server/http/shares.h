/* Counts how much of one thing each caller holds, so that the largest user can be found when it runs short.
 * It has no lock: its owner must have one. A zeroed struct shares is empty, and an empty one needs no
 * freeing.
 */
#pragma once

#include "auth/base/problem.h"

/* One connection's part of its caller's share. The connection owns it, and starts it zeroed. */
struct share_item {
    struct share *share; /* NULL while it is not counted */
    struct connection_entry *connection;
    size_t amount;
    struct share_item *prev, *next;
};

/* It lasts as long as it has an item. */
struct share {
    struct share_item *items; /* oldest first */
    size_t amount;
    struct share *prev, *next;
    char caller[];
};

struct shares {
    struct share *callers;
    size_t amount;
};

/* Counts an item, with an amount of zero, as this caller's. The name is copied. False with no memory. */
MUST_CHECK bool shares_add(struct shares *shares, struct share_item *item, const char *caller,
                           struct connection_entry *connection);
void shares_set_amount(struct shares *shares, struct share_item *item, size_t amount);

/* It takes an item that is not counted too. */
void shares_remove(struct shares *shares, struct share_item *item);

/* The largest share that has an item other than spared, which may be NULL. Of equals, the oldest. */
struct share *shares_largest(const struct shares *shares, const struct share_item *spared);
