/* What the machine, or the container, allows this process. */
#pragma once

#include <stddef.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* By affinity and the container's CPU limit, rounded up. At least 1. */
unsigned usable_cpus(void);

/* The CPUs that the cgroup files under root allow, rounded up; 0 where they set no limit. */
unsigned cgroup_cpu_limit(const char *root);

/* In bytes: the machine's memory, or the container's limit if that is less. */
size_t usable_memory(const char *cgroup_root);

/* Raises it as far as allowed, and returns it. */
size_t raise_open_file_limit(void);
