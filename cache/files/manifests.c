#include "cache/files/manifests.h"

#include <string.h>

struct manifest_reading {
    manifest_visitor *visit;
    void *context;
    const char *file;
};

static bool visit_secret_of_file(void *context, const struct secret_object *object, struct problem *problem)
{
    const struct manifest_reading *reading = context;
    return reading->visit(reading->context, reading->file, object, problem);
}

bool manifest_file_each_token(struct file_set *files, const char *path, manifest_visitor *visit,
                              void *context, struct problem *problem)
{
    struct manifest_reading reading = {.visit = visit, .context = context, .file = path};
    struct buffer text = buffer_with_limit(MANIFEST_LIMIT);
    bool ok = file_read(files, path, &text, problem);
    if (!ok)
        goto out;
    ok = manifest_each_token(buffer_span(&text), visit_secret_of_file, &reading, problem);
    if (!ok)
        problem_locate(problem, path);
out:
    buffer_free(&text);
    return ok;
}

bool has_manifest_extension(const char *name)
{
    struct span extension = span_of(strrchr(name, '.'));
    return span_is(extension, ".yaml") || span_is(extension, ".yml") || span_is(extension, ".json");
}
