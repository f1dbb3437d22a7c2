#include "cache/decode/arena.h"

#include <jansson.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    ALIGNMENT = 8, /* jansson's widest members are pointers and doubles */
    SMALLEST_CHUNK = 3000,
    PAUSE_EVERY = 16384,
};

struct chunk {
    struct chunk *older;
    size_t start; /* the arena's total when this chunk began */
    size_t used;
    size_t capacity;
    _Alignas(ALIGNMENT) char data[];
};

struct line_mark {
    size_t start;
    unsigned line;
};

static _Thread_local struct arena *current;

static void carry_on(void)
{
}

static _Thread_local void (*pause_thread)(void) = carry_on;

static bool add_chunk(struct arena *arena, size_t size)
{
    size_t capacity = arena->used / 2 + SMALLEST_CHUNK;
    if (capacity < size)
        capacity = size;
    struct chunk *chunk = malloc(sizeof *chunk + capacity);
    if (!chunk)
        return false;
    *chunk = (struct chunk){.older = arena->chunks, .start = arena->used, .capacity = capacity};
    arena->chunks = chunk;
    return true;
}

static void *draw(struct arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (arena->used + size > arena->budget) {
        arena->over_budget = true;
        return NULL;
    }
    if ((!arena->chunks || size > arena->chunks->capacity - arena->chunks->used) && !add_chunk(arena, size))
        return NULL;
    void *memory = arena->chunks->data + arena->chunks->used;
    arena->chunks->used += size;
    arena->used += size;
    if (arena->used % PAUSE_EVERY < size)
        pause_thread();
    return memory;
}

static void *hook_allocate(size_t size)
{
    if (!current)
        return malloc(size);
    void *memory = draw(current, size);
    if (!memory && current->escape)
        longjmp(*current->escape, 1);
    return memory;
}

static void hook_free(void *memory)
{
    if (current)
        return;
    OPENSSL_cleanse(memory, malloc_usable_size(memory));
    free(memory);
}

void arena_install(void)
{
    json_set_alloc_funcs(hook_allocate, hook_free);
    json_object_seed(0);
}

void arena_set_pause(void (*pause)(void))
{
    pause_thread = pause;
}

struct arena arena_with_budget(size_t budget)
{
    return (struct arena){.budget = budget, .lines = buffer_with_limit(budget)};
}

void arena_enter(struct arena *arena)
{
    current = arena;
}

void arena_leave(void)
{
    current = NULL;
}

bool arena_mark_line(struct arena *arena, unsigned line)
{
    size_t count = arena->lines.size / sizeof(struct line_mark);
    struct line_mark *last = count > 0 ? (struct line_mark *)arena->lines.data + count - 1 : NULL;
    if (last && (last->line == line || last->start == arena->used))
        last->line = line;
    else
        buffer_append(&arena->lines, &(struct line_mark){arena->used, line}, sizeof(struct line_mark));
    return buffer_ok(&arena->lines);
}

static unsigned line_at(const struct arena *arena, size_t offset)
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
    return low > 0 ? marks[low - 1].line : 0;
}

unsigned arena_line_of(const struct arena *arena, const void *pointer)
{
    for (const struct chunk *chunk = arena->chunks; chunk; chunk = chunk->older) {
        uintptr_t offset = (uintptr_t)pointer - (uintptr_t)chunk->data;
        if (offset < chunk->used)
            return line_at(arena, chunk->start + offset);
    }
    return 0;
}

void arena_free(struct arena *arena)
{
    while (arena->chunks) {
        struct chunk *chunk = arena->chunks;
        arena->chunks = chunk->older;
        while (chunk->used > PAUSE_EVERY) {
            chunk->used -= PAUSE_EVERY;
            OPENSSL_cleanse(chunk->data + chunk->used, PAUSE_EVERY);
            pause_thread();
        }
        OPENSSL_cleanse(chunk->data, chunk->used);
        free(chunk);
    }
    buffer_free(&arena->lines);
    *arena = arena_with_budget(arena->budget);
}
