#include "server/resources.h"

#include "auth/base/span.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

/* The file's nth word as a number; 0 where there is none, as for "max" and "-1". */
static uint64_t read_number(const char *root, const char *name, unsigned nth)
{
    char path[PATH_MAX];
    char text[64];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t size = read(file, text, sizeof text);
    close(file);
    if (size < 0)
        return 0;

    struct splitter words = span_split(span_trim((struct span){text, (size_t)size}), ' ');
    struct span word;
    for (unsigned i = 0; i <= nth; i++)
        if (!splitter_next(&words, &word))
            return 0;
    uint64_t number;
    if (!span_to_number(word, INT64_MAX, &number))
        return 0;
    return number;
}

/* libuv reads these itself only from 1.49. */
unsigned cgroup_cpu_limit(const char *root)
{
    /* cgroup v2 has the first file, and v1 the second. The one that is absent reads as 0. */
    uint64_t quota = read_number(root, "cpu.max", 0) + read_number(root, "cpu/cpu.cfs_quota_us", 0);
    uint64_t period = read_number(root, "cpu.max", 1) + read_number(root, "cpu/cpu.cfs_period_us", 0);
    if (period == 0)
        return 0;
    return (unsigned)((quota + period - 1) / period);
}

unsigned usable_cpus(void)
{
    unsigned cpus = uv_available_parallelism();
    unsigned limit = cgroup_cpu_limit(CGROUP_ROOT);
    if (limit == 0)
        return cpus;
    return MIN(limit, cpus);
}

/* libuv reads cgroup v2's file only from 1.45. */
size_t usable_memory(const char *cgroup_root)
{
    uint64_t memory = uv_get_total_memory();
    const uint64_t limits[] = {uv_get_constrained_memory(), read_number(cgroup_root, "memory.max", 0)};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i] > 0)
            memory = MIN(memory, limits[i]);
    return (size_t)MIN(memory, SIZE_MAX);
}

size_t raise_open_file_limit(void)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return (size_t)MIN(limit.rlim_cur, INT_MAX);
}
