#include "server/budget.h"

#include "support/suite.h"

static struct budget budget_for(size_t memory_mib, size_t open_files, unsigned threads)
{
    return budget_of(&(struct budget_terms){memory_mib * MIB, open_files, threads, true});
}

TEST(with_plenty_of_both_the_callers_have_their_full_limits)
{
    struct budget budget = budget_for(8192, 65536, 4);
    struct connection_limits limits = budget_caller_limits(&budget, 5000);
    EXPECT(limits.unauthenticated == 2048 && limits.authenticated == 8192 && limits.per_caller == 2048);
}

TEST(a_limit_of_1024_files_has_room_for_700_clusters)
{
    EXPECT(budget_for(1024, 1024, 2).cluster_connections >= 850);
    EXPECT(budget_for(1024, 1024, 32).cluster_connections >= 700);
}

TEST(clusters_and_callers_together_never_take_every_descriptor)
{
    for (size_t files = 128; files <= 16384; files *= 2) {
        struct budget budget = budget_for(8192, files, 2);
        for (size_t clusters = 0; clusters <= budget.cluster_connections; clusters++) {
            struct connection_limits limits = budget_caller_limits(&budget, clusters);
            EXPECT(limits.unauthenticated >= 5 && limits.authenticated >= 10);
            EXPECT(clusters + limits.unauthenticated + limits.authenticated + 2 * budget.metrics_connections +
                       64 <=
                   files);
        }
    }
}

TEST(a_small_budget_lowers_the_limits_but_the_largest_body_still_fits)
{
    static const size_t cases_mib[][3] = {{64, 2, 2}, {256, 4, 8}, {1024, 16, 32}, {8192, 16, 64}};
    for (size_t i = 0; i < COUNT_OF(cases_mib); i++) {
        struct budget budget = budget_for(cases_mib[i][0], 65536, 2);
        struct request_limits limits = {
            .body = 2 * MIB, .quick_memory.bytes = 16 * MIB, .slow_memory.bytes = 64 * MIB};
        budget_fit_requests(&budget, &limits);
        EXPECT_EQUAL(limits.quick_memory.bytes / MIB, cases_mib[i][1]);
        EXPECT_EQUAL(limits.slow_memory.bytes / MIB, cases_mib[i][2]);
        EXPECT((budget.callers.unauthenticated + budget.callers.authenticated) * 56 * KIB <
               budget.memory / 8);
    }
}
