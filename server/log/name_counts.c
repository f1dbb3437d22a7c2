#include "server/log/name_counts.h"

uint64_t name_counts_add(struct name_count **table, const char *name)
{
    size_t length = strlen(name);
    struct name_count *entry;
    HASH_FIND(hh, *table, name, length, entry);
    if (entry)
        return ++entry->count;

    entry = calloc(1, sizeof *entry + length + 1);
    if (!entry)
        return 0;
    memcpy(entry->name, name, length + 1);
    HASH_ADD_KEYPTR(hh, *table, entry->name, length, entry);
    if (!entry->hh.tbl) {
        free(entry);
        return 0;
    }
    return ++entry->count;
}

void name_counts_free(struct name_count *table)
{
    struct name_count *entry = table;
    HASH_CLEAR(hh, table);
    while (entry) {
        struct name_count *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}
