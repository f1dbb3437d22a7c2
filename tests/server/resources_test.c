#include "server/resources.h"

#include "support/scratch.h"
#include "support/suite.h"

#include <sys/resource.h>

static unsigned limit_with(const char *file, const char *text)
{
    scratch_write(file, text);
    return cgroup_cpu_limit(scratch_path(""));
}

TEST(a_cgroup_v2_limit_is_rounded_up)
{
    EXPECT_EQUAL(limit_with("cpu.max", "200000 100000\n"), 2);
    EXPECT_EQUAL(limit_with("cpu.max", "200001 100000\n"), 3);
    EXPECT_EQUAL(limit_with("cpu.max", "1000 100000\n"), 1);
}

TEST(a_cgroup_v1_limit_comes_from_two_files)
{
    scratch_folder("cpu");
    scratch_write("cpu/cpu.cfs_period_us", "100000\n");
    EXPECT_EQUAL(limit_with("cpu/cpu.cfs_quota_us", "150000\n"), 2);
    EXPECT_EQUAL(limit_with("cpu/cpu.cfs_quota_us", "-1\n"), 0);
}

TEST(files_that_are_absent_unlimited_or_malformed_set_no_limit)
{
    EXPECT_EQUAL(cgroup_cpu_limit(scratch_path("")), 0);
    const char *texts[] = {"max 100000\n", "", "100000", "100000 0", repeated("9", 200)};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        EXPECT_THAT(limit_with("cpu.max", texts[i]) == 0, "%s", texts[i]);
}

TEST(a_cgroup_v2_memory_limit_counts_where_it_is_less_than_the_machines)
{
    size_t unlimited = usable_memory(scratch_path(""));
    EXPECT(unlimited > 100000000);
    scratch_write("memory.max", "max\n");
    EXPECT(usable_memory(scratch_path("")) == unlimited);
    scratch_write("memory.max", "9000000000000000\n");
    EXPECT(usable_memory(scratch_path("")) == unlimited);
    scratch_write("memory.max", "100000000\n");
    EXPECT_EQUAL(usable_memory(scratch_path("")), 100000000);
}

TEST(the_open_file_limit_is_raised)
{
    EXPECT(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 800}) == 0);
    EXPECT_EQUAL(raise_open_file_limit(), 800);
    struct rlimit now;
    EXPECT(getrlimit(RLIMIT_NOFILE, &now) == 0 && now.rlim_cur == 800);
}
