#include "cache/clock.h"
#include "cache/kube/memory_budget.h"
#include "support/suite.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

static size_t bytes_of_tenant(void *bytes)
{
    return *(size_t *)bytes;
}

static void evict_tenant(void *bytes)
{
    *(size_t *)bytes = 0;
}

static void check_with_tenants(struct memory_budget *budget, size_t (*bytes)[2])
{
    struct memory_user users[2];
    for (size_t i = 0; i < 2; i++) {
        users[i] = (struct memory_user){
            .bytes_held = bytes_of_tenant, .evict = evict_tenant, .context = &(*bytes)[i]};
        memory_budget_add_user(budget, &users[i]);
    }
    memory_budget_check(budget);
    for (size_t i = 0; i < 2; i++)
        memory_budget_remove_user(budget, &users[i]);
}

TEST(a_small_tenant_is_never_evicted)
{
    struct memory_budget budget = {.limit = 2};
    size_t bytes[] = {MIB - 1, MIB};
    check_with_tenants(&budget, &bytes);
    EXPECT(bytes[0] == MIB - 1 && bytes[1] == 0 && budget.exhausted);
}

/* The sanitizer has its own malloc, which keeps what is freed whatever it is asked. */
#ifndef __SANITIZE_ADDRESS__
TEST(no_tenant_is_evicted_for_memory_that_has_already_been_freed)
{
    static void *blocks[2048];
    size_t resident;
    EXPECT(uv_resident_set_memory(&resident) == 0);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = malloc(32 * KIB);
        explicit_bzero(blocks[i], 32 * KIB);
    }
    /* The last block keeps malloc from shrinking the heap by itself. */
    for (size_t i = 0; i + 1 < COUNT_OF(blocks); i++)
        free(blocks[i]);

    struct memory_budget budget = {.limit = resident + 48 * MIB, .trimmed_at = clock_monotonic()};
    size_t bytes[] = {MIB, 0};
    check_with_tenants(&budget, &bytes);
    free(blocks[COUNT_OF(blocks) - 1]);
    EXPECT(bytes[0] == MIB);
}
#endif
