/* A hash table that owns its entries. Each is a struct that ends with a flexible array, where the table keeps
 * the entry's name, ended by NUL. A zeroed table is empty. The caller does any locking. */
#pragma once

#include "auth/base/span.h"

struct name_table {
    struct name_slot *slots;
};

/* The entry, or NULL. */
void *name_table_find(const struct name_table *table, struct span name);

/* Adds a zeroed entry under a name that the table does not have. name_offset is the offsetof its flexible
 * array. NULL when memory has run out. */
MUST_CHECK void *name_table_add(struct name_table *table, struct span name, size_t name_offset);

/* These free the entries, but nothing that an entry points to. */
void name_table_remove(struct name_table *table, void *entry);
void name_table_clear(struct name_table *table);

/* Entries come in the order in which they were added, and then NULL. */
void *name_table_first(const struct name_table *table);
void *name_table_next(const void *entry);

size_t name_table_count(const struct name_table *table);

/* The bytes that the table takes for an entry, beside the entry itself. */
size_t name_table_overhead(void);
