#include "server/http/shares.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

static struct share *shares_find_or_create(struct shares *shares, const char *caller)
{
    for (struct share *share = shares->callers; share; share = share->next)
        if (strcmp(share->caller, caller) == 0)
            return share;
    size_t size = strlen(caller) + 1;
    struct share *share = calloc(1, sizeof *share + size);
    if (!share)
        return NULL;
    memcpy(share->caller, caller, size);
    DL_APPEND(shares->callers, share);
    return share;
}

bool shares_add(struct shares *shares, struct share_item *item, const char *caller,
                struct connection_entry *connection)
{
    struct share *share = shares_find_or_create(shares, caller);
    if (!share)
        return false;
    *item = (struct share_item){.share = share, .connection = connection};
    DL_APPEND(share->items, item);
    return true;
}

void shares_set_amount(struct shares *shares, struct share_item *item, size_t amount)
{
    shares->amount = shares->amount - item->amount + amount;
    item->share->amount = item->share->amount - item->amount + amount;
    item->amount = amount;
}

void shares_remove(struct shares *shares, struct share_item *item)
{
    struct share *share = item->share;
    if (!share)
        return;
    shares_set_amount(shares, item, 0);
    DL_DELETE(share->items, item);
    item->share = NULL;
    if (share->items)
        return;
    DL_DELETE(shares->callers, share);
    free(share);
}

struct share *shares_largest(const struct shares *shares, const struct share_item *spared)
{
    struct share *largest = NULL;
    for (struct share *share = shares->callers; share; share = share->next) {
        if (share->items == spared && !share->items->next)
            continue;
        if (!largest || share->amount > largest->amount)
            largest = share;
    }
    return largest;
}
