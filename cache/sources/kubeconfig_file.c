#include "cache/sources/kubeconfig_file.h"

#include "cache/kube/kubeconfig.h"
#include "cache/sources/member.h"
#include "cache/sources/sources.h"

#include <stdlib.h>
#include <string.h>

struct kubeconfig_file {
    struct member member;
    const char *path; /* after the name, or NULL */
    char name[];
};

void *kubeconfig_file_load(const char *path, struct file_set *files, struct problem *problem)
{
    return path ? kubeconfig_load(files, path, problem) : kubeconfig_in_cluster(files, problem);
}

void kubeconfig_file_discard(void *endpoint)
{
    endpoint_free(endpoint);
}

static void *load(void *context, struct file_set *files, struct problem *problem)
{
    return kubeconfig_file_load(((const struct kubeconfig_file *)context)->path, files, problem);
}

static bool apply(void *context, void *endpoint, struct problem *problem)
{
    struct kubeconfig_file *file = context;
    return member_use(&file->member, file->name, endpoint, problem);
}

static void failed(void *context, const struct problem *problem)
{
    struct kubeconfig_file *file = context;
    member_fail(&file->member, file->name, problem);
}

static void stop(void *context)
{
    member_leave(&((struct kubeconfig_file *)context)->member);
}

static const struct follower_type type = {.kind = "kubeconfig",
                                          .load = load,
                                          .apply = apply,
                                          .discard = kubeconfig_file_discard,
                                          .failed = failed,
                                          .stop = stop,
                                          .release = free};

static struct kubeconfig_file *create(struct member member, const char *name, const char *path)
{
    size_t name_size = strlen(name) + 1;
    size_t path_size = path ? strlen(path) + 1 : 0;
    struct kubeconfig_file *file = malloc(sizeof *file + name_size + path_size);
    if (!file)
        return NULL;
    file->member = member;
    memcpy(file->name, name, name_size);
    file->path = path ? memcpy(file->name + name_size, path, path_size) : NULL;
    return file;
}

bool source_add_kubeconfig(struct fleet *fleet, const char *name, const char *path, struct problem *problem)
{
    struct kubeconfig_file *file =
        create(member_of(fleet, RANK_FLAG, path ? "--kubeconfig" : "--in-cluster"), name, path);
    if (!file)
        return problem_no_memory(problem);
    return follow_now(&fleet->followers, &type, file, path ? file->path : "--in-cluster", problem);
}

struct follower *kubeconfig_file_follow(struct fleet *fleet, const char *name, const char *path)
{
    struct kubeconfig_file *file = create(member_of(fleet, RANK_FOLDER, "--kubeconfig-dir"), name, path);
    if (!file)
        return NULL;
    /* The name is held from now, so that a review during the load is a failure and not a 404. */
    member_expect(&file->member, name);
    return follow_soon(&fleet->followers, &type, file, file->path);
}
