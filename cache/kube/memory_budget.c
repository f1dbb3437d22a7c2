#include "cache/kube/memory_budget.h"

#include "cache/clock.h"

#include <malloc.h>
#include <utlist.h>
#include <uv.h>

#define CHECK_EVERY (512 * KIB)
#define TRIM_INTERVAL (100 * MILLISECOND)
/* A page's buffer is copied as it grows, between one check and the next. */
#define SMALLEST_MARGIN (24 * MIB)
/* A smaller tenant is an ordinary one, and evicting it would gain too little to be worth a failed join. */
#define SMALLEST_EVICTION (1 * MIB)

void memory_budget_add_user(struct memory_budget *budget, struct memory_user *user)
{
    DL_APPEND(budget->users, user);
}

void memory_budget_remove_user(struct memory_budget *budget, struct memory_user *user)
{
    DL_DELETE(budget->users, user);
}

/* The margin is for callers' requests, and for the kernel's socket buffers, which a container is charged for.
 */
static size_t usable_bytes(const struct memory_budget *budget)
{
    size_t margin = budget->limit / 8;
    if (margin < SMALLEST_MARGIN)
        margin = SMALLEST_MARGIN;
    if (margin > budget->limit / 2)
        margin = budget->limit / 2;
    return budget->limit - margin;
}

static size_t measure_room(const struct memory_budget *budget)
{
    size_t resident = 0;
    /* It fails only without /proc or a spare descriptor. Evicting on that would fail clusters for nothing. */
    (void)uv_resident_set_memory(&resident);
    size_t usable = usable_bytes(budget) + budget->being_freed;
    if (resident > usable)
        return 0;
    return usable - resident;
}

/* malloc keeps what has been freed, and that would count against the budget. */
static void return_free_memory(struct memory_budget *budget)
{
    (void)malloc_trim(0);
    budget->trimmed_at = clock_monotonic();
}

static struct memory_user *largest_user(const struct memory_budget *budget)
{
    struct memory_user *largest = NULL;
    size_t most = SMALLEST_EVICTION;
    for (struct memory_user *user = budget->users; user; user = user->next) {
        size_t bytes = user->bytes_held(user->context);
        if (bytes >= most) {
            largest = user;
            most = bytes;
        }
    }
    return largest;
}

bool memory_budget_evict_for(struct memory_budget *budget, size_t wanted, size_t *room)
{
    budget->received_since_check = 0;
    budget->exhausted = false;
    *room = SIZE_MAX;
    if (budget->limit == 0)
        return false;
    *room = measure_room(budget);
    if (*room > wanted)
        return false;

    /* A trim is slow, so it is rationed, except where it may spare a tenant. */
    struct memory_user *largest = largest_user(budget);
    if (largest || clock_monotonic() - budget->trimmed_at > TRIM_INTERVAL) {
        return_free_memory(budget);
        *room = measure_room(budget);
    }
    if (*room > wanted)
        return false;
    if (!largest) {
        budget->exhausted = *room == 0;
        return false;
    }
    largest->evict(largest->context);
    return true;
}

void memory_budget_check(struct memory_budget *budget)
{
    size_t room;
    while (memory_budget_evict_for(budget, 0, &room))
        continue;
}

void memory_budget_check_if_due(struct memory_budget *budget)
{
    if (budget->received_since_check >= CHECK_EVERY)
        memory_budget_check(budget);
}
