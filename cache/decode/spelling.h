/* Recognizes a key that someone mistyped. Any thread may call this. */
#pragma once

#include "cache/decode/tree.h"

/* Borrows the first key of the mapping that reads like `meant`, or returns NULL. Case and punctuation are
 * ignored. A short key may have one slip and a long key two, or its first words may be left out. */
const char *spelling_find_similar_key(const json_t *mapping, const char *meant);
