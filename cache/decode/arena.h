/* The memory of one parse: drawn against a budget, then wiped and freed all at once.
 * This file owns jansson's process-wide allocator hook. */
#pragma once

#include "auth/base/buffer.h"

#include <setjmp.h>

struct arena {
    struct chunk *chunks; /* newest first */
    size_t used;
    size_t budget;
    bool over_budget;
    struct buffer lines; /* where each input line's allocations start */
    jmp_buf *escape;     /* where set, a failed allocation jumps here instead of returning NULL */
};

/* Call once, before any use of jansson and before any thread starts. Outside an arena, jansson then
 * uses the heap, and its memory is wiped when freed. */
void arena_install(void);

/* From now on, a long parse on the calling thread calls this every few dozen microseconds. */
void arena_set_pause(void (*pause)(void));

struct arena arena_with_budget(size_t budget);

/* Between these, the calling thread's jansson values come from the arena. Never json_decref them later. */
void arena_enter(struct arena *arena);
void arena_leave(void);

/* Values made from now on come from this line of the input. */
MUST_CHECK bool arena_mark_line(struct arena *arena, unsigned line);

/* The line marked when the memory at pointer was drawn; 0 if none was, or it is not this arena's. */
unsigned arena_line_of(const struct arena *arena, const void *pointer);

void arena_free(struct arena *arena);
