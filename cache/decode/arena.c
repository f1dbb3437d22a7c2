#include "cache/decode/arena.h"

#include <jansson.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    ALIGNMENT = 8, /* jansson's widest members are pointers and doubles */
    SMALLEST_CHUNK = 3000,
};

struct arena_chunk {
    struct arena_chunk *older;
    size_t start; /* the arena's total when this chunk began */
    size_t used;
    size_t capacity;
    _Alignas(ALIGNMENT) char data[];
};

struct line_mark {
    size_t start; /* the arena's total when this line began */
    unsigned line;
};

static _Thread_local struct arena *current_arena;

/* This is set only during arena_run_parser. */
static _Thread_local jmp_buf *parser_exit;

/* Chunks grow with the arena, so that a large document needs few of them. */
static bool add_chunk(struct arena *arena, size_t size)
{
    size_t capacity = arena->used / 2 + SMALLEST_CHUNK;
    if (capacity < size)
        capacity = size;
    struct arena_chunk *chunk = malloc(sizeof *chunk + capacity);
    if (!chunk)
        return false;
    *chunk = (struct arena_chunk){.older = arena->chunks, .start = arena->used, .capacity = capacity};
    arena->chunks = chunk;
    return true;
}

static bool newest_chunk_has_room(const struct arena *arena, size_t size)
{
    const struct arena_chunk *chunk = arena->chunks;
    if (!chunk)
        return false;
    return size <= chunk->capacity - chunk->used;
}

static void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (size > arena->budget - arena->used) {
        arena->over_budget = true;
        return NULL;
    }
    if (!newest_chunk_has_room(arena, size)) {
        if (!add_chunk(arena, size))
            return NULL;
    }
    void *memory = arena->chunks->data + arena->chunks->used;
    arena->chunks->used += size;
    arena->used += size;
    return memory;
}

static void *jansson_allocate(size_t size)
{
    if (!current_arena)
        return malloc(size);
    void *memory = arena_allocate(current_arena, size);
    if (!memory && parser_exit)
        longjmp(*parser_exit, 1); /* See arena_run_parser. */
    return memory;
}

static void jansson_free(void *memory)
{
    /* An arena's memory is released only by arena_free. */
    if (current_arena)
        return;
    OPENSSL_cleanse(memory, malloc_usable_size(memory));
    free(memory);
}

void arena_install(void)
{
    json_set_alloc_funcs(jansson_allocate, jansson_free);
    /* Zero asks jansson to seed its hash tables at random. */
    json_object_seed(0);
}

struct arena arena_with_budget(size_t budget)
{
    return (struct arena){.budget = budget, .lines = buffer_with_limit(budget)};
}

void arena_enter(struct arena *arena)
{
    current_arena = arena;
}

void arena_leave(void)
{
    current_arena = NULL;
}

/* Workaround for jansson 2.14 (https://github.com/akheron/jansson/issues/362): lex_save ignores a failed
 * allocation, and the lexer then fails an assertion or reads past its buffer. Any input that exceeds the
 * budget could cause that, so the allocator jumps back here instead of returning NULL. Nothing leaks, because
 * all that the parser holds is in the arena. Delete the jump once every supported jansson has a fix. */
bool arena_run_parser(struct arena *arena, void (*parse)(void *context), void *context)
{
    jmp_buf exit_point;
    if (setjmp(exit_point) != 0) {
        parser_exit = NULL;
        arena_leave();
        return false;
    }
    arena_enter(arena);
    parser_exit = &exit_point;
    parse(context);
    parser_exit = NULL;
    arena_leave();
    return true;
}

bool arena_mark_line(struct arena *arena, unsigned line)
{
    if (!buffer_ok(&arena->lines))
        return false;
    size_t count = arena->lines.size / sizeof(struct line_mark);
    if (count > 0) {
        struct line_mark *last = (struct line_mark *)arena->lines.data + count - 1;
        if (last->line == line)
            return true;
        /* A line that allocated nothing needs no mark of its own. */
        if (last->start == arena->used) {
            last->line = line;
            return true;
        }
    }
    struct line_mark mark = {.start = arena->used, .line = line};
    buffer_append(&arena->lines, &mark, sizeof mark);
    return buffer_ok(&arena->lines);
}

/* Finds, by binary search, the last mark that starts at or before the offset. */
static unsigned line_at_offset(const struct arena *arena, size_t offset)
{
    const struct line_mark *marks = (const struct line_mark *)arena->lines.data;
    size_t low = 0;
    size_t high = arena->lines.size / sizeof *marks;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (marks[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return 0;
    return marks[low - 1].line;
}

unsigned arena_line_of(const struct arena *arena, const void *pointer)
{
    for (const struct arena_chunk *chunk = arena->chunks; chunk; chunk = chunk->older) {
        /* For a pointer below the chunk, this wraps round to a value that is too large. */
        uintptr_t offset = (uintptr_t)pointer - (uintptr_t)chunk->data;
        if (offset < chunk->used)
            return line_at_offset(arena, chunk->start + offset);
    }
    return 0;
}

void arena_free(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->older;
        OPENSSL_cleanse(chunk->data, chunk->used);
        free(chunk);
    }
    buffer_free(&arena->lines);
    *arena = arena_with_budget(arena->budget);
}
