/* A limit on something that requests hold, such as memory. One caller may use all that the others leave. When
 * it runs short the largest user loses: its new request is refused, or its oldest is closed to make room for
 * another caller's.
 *
 * Any thread may call these, but only the connection's worker for any one charge. */
#pragma once

#include "server/http/connection_table.h"

/* To start one, zero it and set all but the shares. */
struct quota {
    pthread_mutex_t lock;
    struct connection_table *connections;
    size_t in_all;
    size_t per_caller;
    struct shares shares;
};

/* What one request holds. It starts zeroed, and must be released before its connection closes. */
struct charge {
    struct quota *quota; /* NULL while it is released */
    struct share_item item;
};

struct charge_terms {
    struct connection_entry *connection;
    const char *caller;
    size_t amount;
    bool never_refuse; /* room is made even from the same caller's older requests */
};

/* Sets the charge to the amount. False, with nothing held, where it is refused or there is no memory. */
bool quota_charge(struct quota *quota, struct charge *charge, const struct charge_terms *terms);
void charge_release(struct charge *charge);
