/* The memory of one parse. It is allocated against a budget, then wiped and freed all at once.
 * This file owns jansson's process-wide allocator hook. One thread at a time may use an arena. */
#pragma once

#include "auth/base/buffer.h"

struct arena {
    struct arena_chunk *chunks; /* newest first */
    size_t used;
    size_t budget;
    bool over_budget;    /* an allocation was refused because of the budget */
    struct buffer lines; /* where the allocations of each input line start */
};

/* Call once, before any use of jansson and before any thread starts. Outside an arena, jansson then
 * uses the heap, and its memory is wiped when freed. */
void arena_install(void);

/* Release the result with arena_free, which leaves it empty and usable. */
struct arena arena_with_budget(size_t budget);
void arena_free(struct arena *arena);

/* Between these, the calling thread's jansson values come from the arena. Never json_decref them later. */
void arena_enter(struct arena *arena);
void arena_leave(void);

/* Calls parse inside the arena. If an allocation fails, parse is abandoned at that point and the result is
 * false, so parse must hold nothing that needs releasing. Use this for every call of jansson's parser. */
MUST_CHECK bool arena_run_parser(struct arena *arena, void (*parse)(void *context), void *context);

/* Records that the values made from now on come from this line of the input. */
MUST_CHECK bool arena_mark_line(struct arena *arena, unsigned line);

/* The line that was marked when pointer was allocated. It is 0 if none was, or for other memory. */
unsigned arena_line_of(const struct arena *arena, const void *pointer);
