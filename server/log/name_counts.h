/* A count for each name, in a name_table. The caller does any locking. */
#pragma once

#include "cache/name_table.h"

struct name_count {
    uint64_t count;
    char name[];
};

/* Adds one and returns the new count, or zero if memory has run out. */
uint64_t name_counts_add(struct name_table *counts, const char *name);
