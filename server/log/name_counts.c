#include "server/log/name_counts.h"

uint64_t name_counts_add(struct name_table *counts, const char *name)
{
    struct name_count *entry = name_table_find(counts, span_of(name));
    if (!entry)
        entry = name_table_add(counts, span_of(name), offsetof(struct name_count, name));
    if (!entry)
        return 0;
    return ++entry->count;
}
