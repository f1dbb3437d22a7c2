/* A count for each name. A NULL table is empty. The caller does any locking. */
#pragma once

#include <stdint.h>
#include <uthash.h>

struct name_count {
    uint64_t count;
    UT_hash_handle hh;
    char name[];
};

/* Adds one and returns the new count, or zero if memory has run out. The name is copied. */
uint64_t name_counts_add(struct name_count **table, const char *name);

void name_counts_free(struct name_count *table);
