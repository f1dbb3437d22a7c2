#include "cache/files/manifests.h"

#include <string.h>

struct manifest_reading {
    struct file_set *files;
    manifest_visitor *visit;
    void *context;
    const char *file; /* the one being read */
};

static bool visit_secret_of_file(void *context, const struct secret_object *object, struct problem *problem)
{
    const struct manifest_reading *reading = context;
    return reading->visit(reading->context, reading->file, object, problem);
}

static bool read_manifest(struct manifest_reading *reading, const char *path, struct problem *problem)
{
    struct buffer text = buffer_with_limit(MANIFEST_LIMIT);
    reading->file = path;
    bool ok = file_read(reading->files, path, &text, problem);
    if (!ok)
        goto out;
    ok = manifest_each_token(buffer_span(&text), visit_secret_of_file, reading, problem);
    if (!ok)
        problem_locate(problem, path);
out:
    buffer_free(&text);
    return ok;
}

bool manifest_file_each_token(struct file_set *files, const char *path, manifest_visitor *visit,
                              void *context, struct problem *problem)
{
    struct manifest_reading reading = {.files = files, .visit = visit, .context = context};
    return read_manifest(&reading, path, problem);
}

bool has_manifest_extension(const char *name)
{
    struct span extension = span_of(strrchr(name, '.'));
    return span_is(extension, ".yaml") || span_is(extension, ".yml") || span_is(extension, ".json");
}

static bool read_entry_if_manifest(void *reading, const char *path, const char *name, struct problem *problem)
{
    if (!has_manifest_extension(name))
        return true;
    return read_manifest(reading, path, problem);
}

bool manifests_each_token(struct file_set *files, const char *path, manifest_visitor *visit, void *context,
                          struct problem *problem)
{
    struct manifest_reading reading = {.files = files, .visit = visit, .context = context};
    if (is_folder(path))
        return folder_each(files, path, read_entry_if_manifest, &reading, problem);
    return read_manifest(&reading, path, problem);
}
