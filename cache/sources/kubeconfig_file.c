#include "cache/sources/kubeconfig_file.h"

#include "cache/kube/kubeconfig.h"
#include "cache/sources/sources.h"
#include "cache/sources/watched_cluster.h"

#include <stdlib.h>
#include <string.h>

struct kubeconfig_file {
    struct watched_cluster watched; /* first, so that its address is the file's */
    struct follower *follower;      /* for a folder's file */
    const char *path;               /* after the name, or NULL */
    char name[];
};

void *kubeconfig_file_load(const char *path, struct file_set *files, struct problem *problem)
{
    if (!path)
        return kubeconfig_in_cluster(files, problem);
    return kubeconfig_load(files, path, problem);
}

void kubeconfig_file_discard(void *endpoint)
{
    endpoint_free(endpoint);
}

static void *kubeconfig_file_read(void *context, struct file_set *files, struct problem *problem)
{
    const struct kubeconfig_file *file = context;
    return kubeconfig_file_load(file->path, files, problem);
}

static bool kubeconfig_file_connect(void *context, void *endpoint, struct problem *problem)
{
    struct kubeconfig_file *file = context;
    return watched_cluster_connect(&file->watched, endpoint, problem);
}

static void kubeconfig_file_failed(void *context, const struct problem *problem)
{
    struct kubeconfig_file *file = context;
    watched_cluster_fail(&file->watched, problem);
}

static void kubeconfig_file_stop(void *context)
{
    struct kubeconfig_file *file = context;
    watched_cluster_remove(&file->watched);
}

static const struct follower_type kubeconfig_follower = {
    .kind = "kubeconfig",
    .load = kubeconfig_file_read,
    .apply = kubeconfig_file_connect,
    .discard = kubeconfig_file_discard,
    .failed = kubeconfig_file_failed,
    .stop = kubeconfig_file_stop,
    .release = free,
};

static struct kubeconfig_file *kubeconfig_file_create(const char *name, const char *path)
{
    size_t name_size = strlen(name) + 1;
    size_t path_size = span_of(path).size + 1;
    struct kubeconfig_file *file = calloc(1, sizeof *file + name_size + path_size);
    if (!file)
        return NULL;
    memcpy(file->name, name, name_size);
    if (path)
        file->path = memcpy(file->name + name_size, path, path_size);
    return file;
}

bool source_add_kubeconfig(struct fleet *fleet, const char *name, const char *path, struct problem *problem)
{
    struct kubeconfig_file *file = kubeconfig_file_create(name, path);
    if (!file)
        return problem_no_memory(problem);
    const char *flag = "--in-cluster";
    const char *source = flag;
    if (path) {
        flag = "--kubeconfig";
        source = file->path;
    }
    watched_cluster_init(&file->watched, fleet, file->name, SOURCE_FLAG, flag);
    return follow_now(&fleet->followers, &kubeconfig_follower, file, source, problem);
}

static void kubeconfig_file_load_now(struct watched_cluster *watched)
{
    const struct kubeconfig_file *file = (const struct kubeconfig_file *)watched;
    follow_hurry(file->follower);
}

struct follower *kubeconfig_file_follow(struct fleet *fleet, const char *name, const char *path)
{
    struct kubeconfig_file *file = kubeconfig_file_create(name, path);
    if (!file)
        return NULL;
    watched_cluster_init(&file->watched, fleet, file->name, SOURCE_FOLDER, "--kubeconfig-dir");
    /* The name is held from now, so that a review during the load is a failure and not a 404. */
    watched_cluster_reserve(&file->watched);
    struct follower *follower = follow_soon(&fleet->followers, &kubeconfig_follower, file, file->path);
    if (!follower)
        return NULL;
    file->follower = follower;
    file->watched.load_now = kubeconfig_file_load_now;
    return follower;
}
