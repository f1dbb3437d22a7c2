#include "cache/files/manifests.h"

struct reading {
    struct file_set *files;
    manifest_visitor *visit;
    void *context;
    const char *file;
};

static bool visit_secret(void *context, const struct secret_object *object, struct problem *problem)
{
    const struct reading *reading = context;
    return reading->visit(reading->context, reading->file, object, problem);
}

static bool read_manifest(struct reading *reading, const char *path, struct problem *problem)
{
    struct buffer text = buffer_with_limit(MANIFEST_LIMIT);
    reading->file = path;
    bool ok = file_read(reading->files, path, &text, problem) &&
              (manifest_each_token(buffer_span(&text), visit_secret, reading, problem) ||
               problem_locate(problem, path));
    buffer_free(&text);
    return ok;
}

static bool visit_entry(void *reading, const char *path, const char *name, struct problem *problem)
{
    struct span stem = span_of(name);
    bool is_manifest = span_take_suffix(&stem, ".yaml") || span_take_suffix(&stem, ".yml") ||
                       span_take_suffix(&stem, ".json");
    return !is_manifest || read_manifest(reading, path, problem);
}

bool manifests_each_token(struct file_set *files, const char *path, manifest_visitor *visit, void *context,
                          struct problem *problem)
{
    struct reading reading = {files, visit, context, NULL};
    return is_folder(path) ? folder_each(files, path, visit_entry, &reading, problem)
                           : read_manifest(&reading, path, problem);
}
