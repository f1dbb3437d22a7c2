/* --kubeconfig-dir: follows which files a folder has. Each file is then followed by itself. */
#include "cache/clock.h"
#include "cache/files/settling.h"
#include "cache/name_table.h"
#include "cache/sources/kubeconfig_file.h"
#include "cache/sources/sources.h"

#include <stdlib.h>
#include <string.h>

#define LISTING_LIMIT (64 * MIB)

struct known_file {
    struct follower *follower; /* NULL until it is added, or if the file's name is no cluster's */
    bool listed;               /* in the latest listing */
    bool listed_before;        /* in the listing before that */
    int64_t settles_at;        /* when it will have been listed, or missing, for long enough */
    bool added;                /* it is being followed, or its name has been reported as invalid */
    char path[];
};

struct folder {
    struct fleet *fleet;
    const char *path;
    struct name_table files;
    bool has_listed;
    int64_t next_listing; /* when the next file settles; or INT64_MAX */
};

static bool append_to_listing(void *listing, const char *path, const char *name, struct problem *problem)
{
    (void)name;
    buffer_append(listing, path, strlen(path) + 1);
    if (!buffer_ok(listing))
        return problem_no_memory(problem);
    return true;
}

static void free_listing(void *listing)
{
    buffer_free(listing);
    free(listing);
}

/* The listing is a buffer of paths, each ending with NUL. */
static void *load_listing(void *context, struct file_set *files, struct problem *problem)
{
    const struct folder *folder = context;
    struct buffer *listing = malloc(sizeof *listing);
    if (!listing) {
        problem_no_memory(problem);
        return NULL;
    }
    *listing = buffer_with_limit(LISTING_LIMIT);
    if (folder_each(files, folder->path, append_to_listing, listing, problem))
        return listing;
    free_listing(listing);
    return NULL;
}

static struct span cluster_name_of(const char *path)
{
    static const char *const endings[] = {".yaml", ".yml", ".json", ".conf", ".kubeconfig"};
    struct span name = span_of(strrchr(path, '/') + 1);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (span_take_suffix(&name, endings[i]))
            break;
    }
    return name;
}

static bool add_folder_file(struct folder *folder, struct known_file *file)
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

static void remove_folder_file(struct folder *folder, struct known_file *file)
{
    if (file->follower)
        follower_stop(file->follower);
    else if (file->added)
        observer_reload_gone(&folder->fleet->observer, "kubeconfig", file->path);
    name_table_remove(&folder->files, file);
}

static bool mark_listed(struct folder *folder, const char *path)
{
    struct known_file *file = name_table_find(&folder->files, span_of(path));
    if (!file) {
        file = name_table_add(&folder->files, span_of(path), offsetof(struct known_file, path));
        if (!file)
            return false;
        /* Files that are there at startup need not settle. */
        file->listed_before = !folder->has_listed;
    }
    file->listed = true;
    return true;
}

/* A file is added or removed once it has been there, or gone, for a second. Removals are first, so that a
 * renamed file finds its cluster's name free. */
static bool reconcile_folder_files(struct folder *folder)
{
    int64_t now = clock_monotonic();
    bool has_changed = false;
    struct known_file *file;
    struct known_file *next;
    folder->next_listing = INT64_MAX;
    for (file = name_table_first(&folder->files); file; file = next) {
        next = name_table_next(file);
        if (file->listed != file->listed_before)
            file->settles_at = now + SETTLING_TIME;
        file->listed_before = file->listed;
        if (now < file->settles_at) {
            if (file->settles_at < folder->next_listing)
                folder->next_listing = file->settles_at;
        } else if (!file->listed) {
            remove_folder_file(folder, file);
            has_changed = true;
        }
    }
    bool ok = true;
    for (file = name_table_first(&folder->files); file; file = name_table_next(file)) {
        if (file->added || now < file->settles_at)
            continue;
        has_changed = true;
        file->added = add_folder_file(folder, file);
        if (!file->added)
            ok = false;
    }
    if (ok && has_changed && folder->has_listed)
        observer_reload(&folder->fleet->observer, "kubeconfig", folder->path, NULL);
    folder->has_listed = true;
    return ok;
}

static int64_t next_listing_time(void *context)
{
    const struct folder *folder = context;
    return folder->next_listing;
}

static bool apply_listing(void *context, void *loaded, struct problem *problem)
{
    struct folder *folder = context;
    struct span listing = buffer_span(loaded);
    for (struct known_file *file = name_table_first(&folder->files); file; file = name_table_next(file))
        file->listed = false;
    bool ok = true;
    for (size_t at = 0; at < listing.size && ok; at += strlen(listing.data + at) + 1)
        ok = mark_listed(folder, listing.data + at);
    free_listing(loaded);
    if (!ok)
        return problem_no_memory(problem);
    if (!reconcile_folder_files(folder))
        return problem_no_memory(problem);
    return true;
}

static void remove_all_folder_files(void *context)
{
    struct folder *folder = context;
    while (name_table_count(&folder->files) > 0)
        remove_folder_file(folder, name_table_first(&folder->files));
}

bool source_add_kubeconfig_folder(struct fleet *fleet, const char *path, struct problem *problem)
{
    static const struct follower_type type = {.kind = "kubeconfig",
                                              .load = load_listing,
                                              .apply = apply_listing,
                                              .discard = free_listing,
                                              .stop = remove_all_folder_files,
                                              .release = free,
                                              .next_load = next_listing_time};
    struct folder *folder = malloc(sizeof *folder);
    if (!folder)
        return problem_no_memory(problem);
    *folder = (struct folder){.fleet = fleet, .path = path};
    return follow_now(&fleet->followers, &type, folder, path, problem);
}
