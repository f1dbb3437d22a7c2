#include "server/cli/init/plan.h"

#include "auth/base/printable.h"
#include "cache/store/cluster.h"

#include <string.h>

#define CLUSTERS_LIMIT (64 * MIB)

struct plan plan_empty(void)
{
    return (struct plan){.folder.lock = -1, .clusters = buffer_with_limit(CLUSTERS_LIMIT)};
}

void plan_free(struct plan *plan)
{
    pair_free(&plan->authority);
    buffer_free(&plan->clusters);
    folder_close(&plan->folder);
}

size_t plan_cluster_count(const struct plan *plan)
{
    return plan->clusters.size / sizeof(struct cluster_name);
}

const char *plan_cluster(const struct plan *plan, size_t index)
{
    return plan->clusters.data + index * sizeof(struct cluster_name);
}

bool plan_add_cluster(struct plan *plan, struct span name, struct problem *problem)
{
    if (!cluster_name_valid(name))
        return problem_set(problem, "\"%s\" is not a cluster's name: " CLUSTER_NAME_RULE,
                           excerpt_of(name).text);
    if (name.size > NAME_MAX)
        return problem_set(problem, "the name is also a folder's, so it can be %d characters at most",
                           NAME_MAX);
    for (size_t i = 0; i < plan_cluster_count(plan); i++)
        if (span_is(name, plan_cluster(plan, i)))
            return true;
    struct cluster_name entry = {0};
    memcpy(entry.text, name.data, name.size);
    buffer_append(&plan->clusters, &entry, sizeof entry);
    return buffer_ok(&plan->clusters) || problem_no_memory(problem);
}

struct path plan_url(const struct plan *plan, const char *cluster)
{
    bool bracket = host_is_ipv6(&plan->host);
    return path_format("https://%s%s%s:%u/clusters/%s/authenticate", bracket ? "[" : "", plan->host.text,
                       bracket ? "]" : "", plan->port, cluster);
}
