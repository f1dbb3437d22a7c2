#include "cache/kube/resource_version.h"

#define VERSION_LIMIT (1 * KIB)

struct buffer resource_version_empty(void)
{
    return buffer_with_limit(VERSION_LIMIT);
}

bool resource_version_read(const json_t *object, struct buffer *out, struct problem *problem)
{
    struct span version = object_metadata(object, "resourceVersion");
    if (version.size == 0)
        return problem_set(problem, "the reply has no resourceVersion");
    if (version.size > VERSION_LIMIT)
        return problem_set(problem, "a resourceVersion is absurdly long");
    buffer_truncate(out, 0);
    buffer_append_span(out, version);
    if (!buffer_ok(out))
        return problem_no_memory(problem);
    return true;
}

void resource_version_move(struct buffer *to, struct buffer *from)
{
    buffer_free(to);
    *to = *from;
    *from = resource_version_empty();
}

bool resource_version_is_older(const struct buffer *version, const struct buffer *other)
{
    uint64_t number;
    uint64_t other_number;
    if (!span_to_number(buffer_span(version), UINT64_MAX, &number))
        return false;
    if (!span_to_number(buffer_span(other), UINT64_MAX, &other_number))
        return false;
    return number < other_number;
}

bool resource_version_has_reached(const struct buffer *version, const struct buffer *target)
{
    if (target->size == 0)
        return false;
    if (span_equal(buffer_span(version), buffer_span(target)))
        return true;
    return resource_version_is_older(target, version);
}
