#include "auth/groups.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_SUFFIX = 256
};

static bool is_group_character(char byte)
{
    return is_lower_or_digit(byte) || byte == ':' || byte == '-';
}

bool group_valid(struct span group)
{
    return span_take_prefix(&group, BOOTSTRAPPERS_GROUP ":") && group.size >= 1 &&
           group.size <= LONGEST_SUFFIX && span_all(group, is_group_character) &&
           is_lower_or_digit(group.data[group.size - 1]);
}

bool groups_valid(struct span list, struct span *bad)
{
    for (struct splitter items = span_split(list, ','); splitter_next(&items, bad);)
        if (!group_valid(*bad))
            return false;
    return true;
}

struct span groups_first_invalid(struct span list)
{
    struct span bad;
    if (groups_valid(list, &bad))
        return SPAN("");
    return bad;
}

static int compare_groups(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    int order = memcmp(a->data, b->data, a->size < b->size ? a->size : b->size);
    return order != 0 ? order : (a->size > b->size) - (a->size < b->size);
}

void groups_normalize(struct span list, struct buffer *out)
{
    struct buffer index = buffer_with_limit((list.size + 1) * sizeof(struct span));
    struct span group;
    for (struct splitter items = span_split(list, ','); splitter_next(&items, &group);)
        buffer_append(&index, &group, sizeof group);
    if (!buffer_ok(&index))
        out->fault = index.fault;

    struct span *groups = (struct span *)index.data;
    size_t count = index.size / sizeof *groups;
    if (count > 1)
        qsort(groups, count, sizeof *groups, compare_groups);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && span_equal(groups[i - 1], groups[i]))
            continue;
        buffer_append_text(out, i > 0 ? "," : "");
        buffer_append_span(out, groups[i]);
    }
    buffer_free(&index);
}
