#include "server/http/quota.h"

/* With the lock held, and the item counted. False where the item's own caller must lose, by its refusal. */
static bool quota_make_room(struct quota *quota, const struct share_item *item, bool never_refuse)
{
    if (!never_refuse && item->share->amount > quota->per_caller)
        return false;
    while (quota->shares.amount > quota->in_all) {
        const struct share *largest = shares_largest(&quota->shares, item);
        if (!largest)
            return never_refuse;
        if (!never_refuse && item->share->amount >= largest->amount)
            return false;
        struct share_item *oldest = largest->items;
        if (oldest == item)
            oldest = oldest->next;
        /* Its worker frees what it holds a moment later, on finding the socket shut down. */
        connection_table_drop(quota->connections, oldest->connection);
        shares_remove(&quota->shares, oldest);
    }
    return true;
}

bool quota_charge(struct quota *quota, struct charge *charge, const struct charge_terms *terms)
{
    struct share_item *item = &charge->item;
    bool charged = false;
    charge->quota = quota;
    pthread_mutex_lock(&quota->lock);
    /* What was left in a dropped connection's socket must not push anyone else out. */
    if (terms->connection->dropped)
        goto out;
    if (!item->share) {
        if (!shares_add(&quota->shares, item, terms->caller, terms->connection))
            goto out;
    }
    shares_set_amount(&quota->shares, item, terms->amount);
    charged = quota_make_room(quota, item, terms->never_refuse);
out:
    if (!charged)
        shares_remove(&quota->shares, item);
    pthread_mutex_unlock(&quota->lock);
    if (!charged)
        charge->quota = NULL;
    return charged;
}

void charge_release(struct charge *charge)
{
    struct quota *quota = charge->quota;
    if (!quota)
        return;
    pthread_mutex_lock(&quota->lock);
    shares_remove(&quota->shares, &charge->item);
    pthread_mutex_unlock(&quota->lock);
    charge->quota = NULL;
}
