/* What the machine, or the container, allows this process. */
#pragma once

#include "server/http/connection_table.h"

/* By affinity and the container's CPU limit, rounded up. At least 1. */
unsigned usable_cpus(void);

/* The CPUs that the cgroup files under root allow, rounded up; 0 where they set no limit. */
unsigned cgroup_cpu_limit(const char *root);

/* Raises the open-file limit as far as allowed, and shares it out. Three eighths are left for the clusters.
 */
struct connection_limits claim_descriptors(void);
