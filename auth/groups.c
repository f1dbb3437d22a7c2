#include "auth/groups.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_SUFFIX = 256
};

static bool is_group_character(char byte)
{
    return is_lower_or_digit(byte) || byte == ':' || byte == '-';
}

/* The built-in matches the whole group against system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]. */
bool group_valid(struct span group)
{
    struct span suffix = group;
    if (!span_take_prefix(&suffix, BOOTSTRAPPERS_GROUP ":"))
        return false;
    if (suffix.size == 0)
        return false;
    if (suffix.size > LONGEST_SUFFIX)
        return false;
    if (!span_all(suffix, is_group_character))
        return false;
    return is_lower_or_digit(suffix.data[suffix.size - 1]);
}

/* Rule 9. As in the built-in, an empty list is valid and an empty item is not. */
bool groups_valid(struct span list, struct span *bad)
{
    struct splitter items = span_split(list, ',');
    struct span group;
    while (splitter_next(&items, &group)) {
        if (!group_valid(group)) {
            *bad = group;
            return false;
        }
    }
    return true;
}

struct span groups_first_invalid(struct span list)
{
    struct span bad;
    if (groups_valid(list, &bad))
        return SPAN("");
    return bad;
}

/* Go's order for strings: byte by byte, and a prefix comes first. */
static int compare_groups(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    int order = memcmp(a->data, b->data, MIN(a->size, b->size));
    if (order != 0)
        return order;
    if (a->size < b->size)
        return -1;
    return a->size > b->size;
}

void groups_normalize(struct span list, struct buffer *out)
{
    /* An array of spans. A list has at most one more item than it has bytes. */
    struct buffer array = buffer_with_limit((list.size + 1) * sizeof(struct span));
    struct splitter items = span_split(list, ',');
    struct span group;
    while (splitter_next(&items, &group))
        buffer_append(&array, &group, sizeof group);
    if (!buffer_ok(&array))
        out->fault = array.fault;

    struct span *groups = (struct span *)array.data;
    size_t count = array.size / sizeof *groups;
    if (count > 1)
        qsort(groups, count, sizeof *groups, compare_groups);

    for (size_t i = 0; i < count; i++) {
        if (i > 0) {
            if (span_equal(groups[i - 1], groups[i]))
                continue;
            buffer_append_text(out, ",");
        }
        buffer_append_span(out, groups[i]);
    }
    buffer_free(&array);
}
