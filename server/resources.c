#include "server/resources.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

enum {
    MOST_STRANGERS = 2048,
    MOST_KNOWN = 8192,
    MOST_PER_CALLER = 2048,
};

/* The file's nth word as a number; 0 where there is none, as for "max" and "-1". */
static uint64_t read_number(const char *root, const char *name, unsigned nth)
{
    char path[PATH_MAX];
    char text[64];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file >= 0 ? read(file, text, sizeof text) : 0;
    if (file >= 0)
        close(file);
    struct splitter words = span_split(span_trim((struct span){text, size > 0 ? (size_t)size : 0}), ' ');
    uint64_t number;
    for (struct span word; splitter_next(&words, &word); nth--)
        if (nth == 0)
            return span_to_number(word, UINT32_MAX, &number) ? number : 0;
    return 0;
}

/* libuv reads these itself only from 1.49. */
unsigned cgroup_cpu_limit(const char *root)
{
    uint64_t quota = read_number(root, "cpu.max", 0) + read_number(root, "cpu/cpu.cfs_quota_us", 0);
    uint64_t period = read_number(root, "cpu.max", 1) + read_number(root, "cpu/cpu.cfs_period_us", 0);
    return period > 0 ? (unsigned)((quota + period - 1) / period) : 0;
}

unsigned usable_cpus(void)
{
    unsigned cpus = uv_available_parallelism();
    unsigned limit = cgroup_cpu_limit("/sys/fs/cgroup");
    return limit > 0 && limit < cpus ? limit : cpus;
}

static size_t share(rlim_t descriptors, size_t most)
{
    return descriptors < 1 ? 1 : descriptors < most ? descriptors : most;
}

struct roster_limits claim_descriptors(void)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return (struct roster_limits){.strangers = share(limit.rlim_cur / 8, MOST_STRANGERS),
                                  .known = share(limit.rlim_cur / 2, MOST_KNOWN),
                                  .per_caller = share(limit.rlim_cur / 4, MOST_PER_CALLER)};
}
