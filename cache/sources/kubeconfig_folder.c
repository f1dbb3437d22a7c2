/* --kubeconfig-dir: follows which files a folder has. Each file is then followed by itself. */
#include "cache/sources/kubeconfig_file.h"
#include "cache/sources/sources.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#define LISTING_LIMIT (64 * MIB)

struct known_file {
    UT_hash_handle hh;
    struct follower *follower; /* NULL where the file's name is no cluster's */
    bool listed;
    char path[];
};

struct folder {
    struct fleet *fleet;
    const char *path;
    struct known_file *files;
};

static bool list_path(void *listing, const char *path, const char *name, struct problem *problem)
{
    (void)name;
    buffer_append(listing, path, strlen(path) + 1);
    return buffer_ok(listing) || problem_no_memory(problem);
}

static void discard(void *listing)
{
    buffer_free(listing);
    free(listing);
}

static void *load(void *context, struct file_set *files, struct problem *problem)
{
    const struct folder *folder = context;
    struct buffer *listing = malloc(sizeof *listing);
    if (!listing) {
        problem_no_memory(problem);
        return NULL;
    }
    *listing = buffer_with_limit(LISTING_LIMIT);
    if (folder_each(files, folder->path, list_path, listing, problem))
        return listing;
    discard(listing);
    return NULL;
}

static struct span cluster_name_of(const char *path)
{
    static const char *const endings[] = {".yaml", ".yml", ".json", ".conf", ".kubeconfig"};
    struct span name = span_of(strrchr(path, '/') + 1);
    for (size_t i = 0; i < COUNT_OF(endings) && !span_take_suffix(&name, endings[i]); i++) {
    }
    return name;
}

static bool follow_file(struct folder *folder, struct known_file *file)
{
    struct span name = cluster_name_of(file->path);
    if (!cluster_name_valid(name)) {
        struct problem problem;
        problem_set(&problem, "%s: passed over, since " CLUSTER_NAME_RULE, file->path);
        observer_reload(&folder->fleet->observer, "kubeconfig", file->path, &problem);
        return true;
    }
    char text[CLUSTER_NAME_LONGEST + 1] = "";
    memcpy(text, name.data, name.size);
    file->follower = kubeconfig_file_follow(folder->fleet, text, file->path);
    return file->follower != NULL;
}

static void forget_file(struct folder *folder, struct known_file *file)
{
    if (file->follower)
        follower_stop(file->follower);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the table is freed only with its last file */
    HASH_DELETE(hh, folder->files, file);
    free(file);
}

static bool add_file(struct folder *folder, const char *path)
{
    size_t length = strlen(path);
    struct known_file *file = calloc(1, sizeof *file + length + 1);
    if (!file)
        return false;
    memcpy(file->path, path, length + 1);
    HASH_ADD_KEYPTR(hh, folder->files, file->path, (unsigned)length, file);
    if (!file->hh.tbl) {
        free(file);
        return false;
    }
    if (follow_file(folder, file))
        return true;
    forget_file(folder, file);
    return false;
}

static struct known_file *find_file(const struct folder *folder, const char *path)
{
    struct known_file *file;
    HASH_FIND_STR(folder->files, path, file);
    return file;
}

static void forget_unlisted(void *context)
{
    struct folder *folder = context;
    struct known_file *file;
    struct known_file *next;
    HASH_ITER(hh, folder->files, file, next) {
        if (file->listed)
            file->listed = false;
        else
            forget_file(folder, file);
    }
}

/* Removals come first, so that a renamed file finds its cluster's name free. */
static bool apply(void *context, void *loaded, struct problem *problem)
{
    struct folder *folder = context;
    struct span listing = buffer_span(loaded);
    const char *end = listing.data + listing.size;
    for (const char *path = listing.data; path < end; path += strlen(path) + 1) {
        struct known_file *file = find_file(folder, path);
        if (file)
            file->listed = true;
    }
    forget_unlisted(folder);
    bool ok = true;
    for (const char *path = listing.data; path < end && ok; path += strlen(path) + 1)
        ok = find_file(folder, path) || add_file(folder, path);
    discard(loaded);
    return ok || problem_no_memory(problem);
}

bool source_add_kubeconfig_folder(struct fleet *fleet, const char *path, struct problem *problem)
{
    static const struct follower_type type = {"kubeconfig", load, apply,           discard,
                                              NULL,         NULL, forget_unlisted, free};
    struct folder *folder = malloc(sizeof *folder);
    if (!folder)
        return problem_no_memory(problem);
    *folder = (struct folder){.fleet = fleet, .path = path};
    return follow_now(&fleet->followers, &type, folder, path, problem);
}
