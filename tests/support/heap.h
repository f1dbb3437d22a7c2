/* Stands between the product and the allocator: it fails allocations, and looks into freed memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum heap {
    HEAP_OWN = 1, /* the product's, jansson's, libyaml's and libmicrohttpd's */
    HEAP_OPENSSL = 2,
    HEAP_CURL = 4,
};

bool heap_install(void);
void *heap_allocate_surely(size_t size);

/* Calls attempt once for each allocation that it makes between faults_begin and faults_end, failing that
 * one; then again, failing all from that one on. LeakSanitizer finds any leak when the test ends. */
void fail_each_allocation(const char *path, unsigned heaps, void (*attempt)(void));
void faults_begin(void);
bool faults_end(void); /* whether an allocation failed */
bool faults_struck(void);

/* Ends the faults, and says which was in force, for a failed test's message. */
const char *heap_describe_fault(void);

/* For libraries that take allocator hooks. */
bool heap_refuses(enum heap heap);
void *heap_resize_unhooked(void *memory, size_t size);

/* Counts the blocks that are freed, from now on, with this text still in them. */
void heap_watch_for(const char *text);
size_t heap_unwiped_blocks(void);
