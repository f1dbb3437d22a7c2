#include "cache/name_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <uthash.h>

struct name_slot {
    UT_hash_handle hh;
    _Alignas(max_align_t) char entry[];
};

static struct name_slot *slot_of_entry(const void *entry)
{
    return (void *)((char *)entry - offsetof(struct name_slot, entry));
}

static void *entry_of_slot(struct name_slot *slot)
{
    if (!slot)
        return NULL;
    return slot->entry;
}

void *name_table_find(const struct name_table *table, struct span name)
{
    struct name_slot *slot;
    HASH_FIND(hh, table->slots, name.data, name.size, slot);
    return entry_of_slot(slot);
}

void *name_table_add(struct name_table *table, struct span name, size_t name_offset)
{
    /* A short name can end inside the struct's padding. */
    size_t entry_size = roundup(name_offset + name.size + 1, sizeof(uint64_t));
    struct name_slot *slot = calloc(1, sizeof *slot + entry_size);
    if (!slot)
        return NULL;
    char *copy = memcpy(slot->entry + name_offset, name.data, name.size);
    HASH_ADD_KEYPTR(hh, table->slots, copy, (unsigned)name.size, slot);
    /* This is how uthash says that it had no memory. */
    if (!slot->hh.tbl) {
        free(slot);
        return NULL;
    }
    return slot->entry;
}

void name_table_remove(struct name_table *table, void *entry)
{
    struct name_slot *slot = slot_of_entry(entry);
    HASH_DELETE(hh, table->slots, slot);
    free(slot);
}

void name_table_clear(struct name_table *table)
{
    struct name_slot *slot = table->slots;
    HASH_CLEAR(hh, table->slots);
    while (slot) {
        struct name_slot *next = slot->hh.next;
        free(slot);
        slot = next;
    }
}

void *name_table_first(const struct name_table *table)
{
    return entry_of_slot(table->slots);
}

void *name_table_next(const void *entry)
{
    return entry_of_slot(slot_of_entry(entry)->hh.next);
}

size_t name_table_count(const struct name_table *table)
{
    return HASH_COUNT(table->slots);
}

size_t name_table_overhead(void)
{
    return sizeof(struct name_slot);
}
