#include "cache/sources/manifest_set.h"

#include "cache/clock.h"
#include "cache/files/manifests.h"

#include <stdlib.h>
#include <string.h>

#define ABSENT UINT64_C(0) /* stands for the signature of a file that is not listed */

enum manifest_state {
    MANIFEST_CURRENT,
    MANIFEST_SETTLING,
    MANIFEST_DUE, /* still, and not yet read */
    MANIFEST_UNREADABLE,
};

struct manifest_file {
    enum manifest_state state;
    uint64_t listed_as;     /* its signature in the scan under way */
    uint64_t signature;     /* as last seen */
    int64_t still_since;    /* when that signature was first seen */
    int64_t settling_since; /* when it entered that state */
    int64_t complete_at;    /* when it was last known to be current */
    struct store records;   /* of its last good version; not sealed */
    char *fault;            /* why it is unreadable; NULL if memory had run out */
    char path[];
};

/* One call of manifest_set_update. */
struct scan {
    struct manifest_set *set;
    struct file_set *polled;
    int64_t started;
    bool is_first;
    bool is_folder;
    bool has_work; /* some file has just become due */
};

static void remove_manifest(struct manifest_set *set, struct manifest_file *file)
{
    store_free(&file->records);
    free(file->fault);
    name_table_remove(&set->files, file);
}

static void remove_manifests_except(struct manifest_set *set, const struct manifest_file *kept)
{
    struct manifest_file *next;
    for (struct manifest_file *file = name_table_first(&set->files); file; file = next) {
        next = name_table_next(file);
        if (file != kept)
            remove_manifest(set, file);
    }
}

void manifest_set_free(struct manifest_set *set)
{
    remove_manifests_except(set, NULL);
}

static bool list_manifest(struct scan *scan, const char *path, struct problem *problem)
{
    struct manifest_file *file = name_table_find(&scan->set->files, span_of(path));
    if (!file)
        file = name_table_add(&scan->set->files, span_of(path), offsetof(struct manifest_file, path));
    if (!file)
        return problem_no_memory(problem);
    return file_set_add(scan->polled, path, &file->listed_as, problem);
}

static bool list_entry_if_manifest(void *scan, const char *path, const char *name, struct problem *problem)
{
    if (!has_manifest_extension(name))
        return true;
    return list_manifest(scan, path, problem);
}

static bool list_manifests(struct scan *scan, struct problem *problem)
{
    struct manifest_set *set = scan->set;
    for (struct manifest_file *file = name_table_first(&set->files); file; file = name_table_next(file))
        file->listed_as = ABSENT;
    scan->is_folder = is_folder(set->path);
    if (scan->is_folder)
        return folder_each(scan->polled, set->path, list_entry_if_manifest, scan, problem);
    return list_manifest(scan, set->path, problem);
}

static void begin_settling(struct manifest_file *file, uint64_t signature, int64_t now)
{
    if (file->state != MANIFEST_SETTLING)
        file->settling_since = now;
    file->state = MANIFEST_SETTLING;
    file->signature = signature;
    file->still_since = now;
}

static void advance_manifest(struct scan *scan, struct manifest_file *file)
{
    if (file->state == MANIFEST_CURRENT)
        file->complete_at = scan->set->checked_at;
    if (file->listed_as != file->signature) {
        begin_settling(file, file->listed_as, scan->started);
        scan->set->retry = (struct retry){0};
    }
    if (file->state != MANIFEST_SETTLING)
        return;
    /* At the start, reading waits for the file to be still. */
    if (scan->is_first || scan->started - file->still_since >= SETTLING_TIME) {
        file->state = MANIFEST_DUE;
        scan->has_work = true;
    }
}

static bool add_manifest_secret(void *context, const char *path, const struct secret_object *object,
                                struct problem *problem)
{
    struct token_batch *batch = context;
    batch->file = path;
    return token_batch_add(batch, object, problem);
}

/* Leaves the file current, unreadable, or settling again if it has changed since it was due. */
static void parse_manifest(const struct scan *scan, struct manifest_file *file)
{
    struct token_batch batch = {.cluster = scan->set->cluster};
    struct file_set read = file_set_empty();
    read.wait_until = scan->polled->wait_until;
    struct problem problem;
    bool ok = manifest_file_each_token(&read, file->path, add_manifest_secret, &batch, &problem);
    if (scan->is_first && ok)
        file->signature = read.signature;

    /* At the start a bad file is a fault whether or not it has changed, unless it has left the folder. */
    uint64_t signature = file_signature(file->path);
    bool has_changed = signature != file->signature;
    if (scan->is_first && !ok)
        has_changed = scan->is_folder && file_is_gone(file->path);

    if (has_changed) {
        begin_settling(file, signature, clock_monotonic());
    } else if (ok) {
        store_free(&file->records);
        file->records = batch.store;
        batch.store = (struct store){0};
        file->state = MANIFEST_CURRENT;
        scan->set->must_merge = true;
    } else {
        free(file->fault);
        file->fault = span_copy(span_of(problem.text));
        file->state = MANIFEST_UNREADABLE;
    }
    store_free(&batch.store);
    file_set_free(&read);
}

/* Files are added as they are parsed, so that parsing stops once the cluster's limit is reached. */
static bool gather_folder(const struct scan *scan, struct store *list, struct problem *problem)
{
    struct manifest_file *next;
    for (struct manifest_file *file = name_table_first(&scan->set->files); file; file = next) {
        next = name_table_next(file);
        if (file->state == MANIFEST_DUE && file->signature == ABSENT) {
            remove_manifest(scan->set, file);
            scan->set->must_merge = true;
            continue;
        }
        if (file->state == MANIFEST_DUE)
            parse_manifest(scan, file);
        for (size_t i = 0; i < file->records.count; i++) {
            if (!store_append(list, file->records.entries[i].secret, problem))
                return false;
        }
    }
    return true;
}

/* A path that is no folder has nothing to be merged with, so its records are moved and not kept. A folder
 * that has gone missing comes here too, and its tokens stay because the path is unreadable. */
static void gather_single_file(const struct scan *scan, struct store *list)
{
    struct manifest_set *set = scan->set;
    struct manifest_file *file = name_table_find(&set->files, span_of(set->path));
    set->must_merge = false;
    if (file->state == MANIFEST_SETTLING)
        return;
    parse_manifest(scan, file);
    if (file->state != MANIFEST_CURRENT)
        return;
    *list = file->records;
    file->records = (struct store){0};
    remove_manifests_except(set, file);
}

static bool merge_manifests(const struct scan *scan, struct manifest_update *update, struct problem *problem)
{
    struct token_batch *list = token_batch_create(scan->set->cluster);
    if (!list)
        return problem_no_memory(problem);
    bool ok = true;
    if (scan->is_folder)
        ok = gather_folder(scan, &list->store, problem);
    else
        gather_single_file(scan, &list->store);
    if (!ok || !scan->set->must_merge)
        goto out;
    ok = token_batch_seal(list, problem);
    if (!ok)
        goto out;
    scan->set->must_merge = false;
    update->list = list;
    return true;
out:
    token_batch_free(list);
    return ok;
}

static void scan_manifests(struct scan *scan, struct manifest_update *update)
{
    struct manifest_set *set = scan->set;
    if (!list_manifests(scan, &set->merge_fault)) {
        set->merge_failed = true;
        return;
    }
    bool is_retry = retry_is_due(&set->retry, scan->started);
    for (struct manifest_file *file = name_table_first(&set->files); file; file = name_table_next(file)) {
        advance_manifest(scan, file);
        if (is_retry && file->state == MANIFEST_UNREADABLE)
            file->state = MANIFEST_DUE;
    }
    set->checked_at = scan->started;
    if (scan->has_work || is_retry || scan->is_first)
        set->merge_failed = !merge_manifests(scan, update, &set->merge_fault);
}

static void lower_to(int64_t *time, int64_t other)
{
    if (other < *time)
        *time = other;
}

static void describe_manifest(const struct manifest_file *file, int64_t now, struct manifest_update *update)
{
    if (file->state == MANIFEST_CURRENT)
        return;
    lower_to(&update->complete_at, file->complete_at);
    if (file->state == MANIFEST_SETTLING) {
        update->settling = true;
        lower_to(&update->next_update, file->still_since + SETTLING_TIME);
    }
    if (update->failed)
        return;
    if (file->state == MANIFEST_SETTLING && now - file->settling_since >= LONGEST_SETTLING) {
        update->failed = true;
        problem_set(&update->fault, "%s: " NEVER_STILL, file->path);
    } else if (file->state == MANIFEST_UNREADABLE) {
        update->failed = true;
        problem_no_memory(&update->fault);
        if (file->fault)
            problem_set(&update->fault, "%s", file->fault);
    }
}

void manifest_set_update(struct manifest_set *set, struct file_set *polled, struct manifest_update *update)
{
    struct scan scan = {
        .set = set, .polled = polled, .started = clock_monotonic(), .is_first = set->checked_at == 0};
    *update = (struct manifest_update){.complete_at = scan.started, .next_update = INT64_MAX};
    scan_manifests(&scan, update);

    for (const struct manifest_file *file = name_table_first(&set->files); file; file = name_table_next(file))
        describe_manifest(file, scan.started, update);
    if (set->merge_failed) {
        update->failed = true;
        update->fault = set->merge_fault;
        update->complete_at = 0;
        /* Nothing advances while the folder can't be listed, so a file that is overdue is left to the retry.
         */
        if (update->next_update <= scan.started)
            update->next_update = INT64_MAX;
    }
    /* Parsing can take long, and a change made meanwhile has not been looked at. */
    if (file_set_signature_now(polled) != polled->signature) {
        update->settling = true;
        update->next_update = scan.started;
    }

    if (!update->failed) {
        set->retry = (struct retry){0};
        return;
    }
    if (scan.started >= set->retry.due_at)
        retry_later(&set->retry, clock_monotonic());
    lower_to(&update->next_update, set->retry.due_at);
}
