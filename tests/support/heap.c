#include "support/heap.h"

#include "support/suite.h"

#include <errno.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* The names that the linker's --wrap gives. */
void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__real_realloc");
char *real_strdup(const char *text) __asm__("__real_strdup");
void real_free(void *memory) __asm__("__real_free");
void *wrap_malloc(size_t size) __asm__("__wrap_malloc");
void *wrap_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *wrap_realloc(void *memory, size_t size) __asm__("__wrap_realloc");
char *wrap_strdup(const char *text) __asm__("__wrap_strdup");
void wrap_free(void *memory) __asm__("__wrap_free");

static struct {
    unsigned heaps;
    size_t victim; /* counted from 1; zero outside fail_each_allocation */
    bool lasting;
    atomic_bool armed;
    atomic_size_t made;
} faults;

static const char *_Atomic watched;
static atomic_size_t unwiped;

bool heap_refuses(enum heap heap)
{
    if (!faults.armed || !(faults.heaps & heap))
        return false;
    size_t number = ++faults.made;
    bool refuses = faults.lasting ? number >= faults.victim : number == faults.victim;
    if (refuses)
        errno = ENOMEM;
    return refuses;
}

void *wrap_malloc(size_t size)
{
    return heap_refuses(HEAP_OWN) ? NULL : real_malloc(size);
}

void *wrap_calloc(size_t count, size_t size)
{
    return heap_refuses(HEAP_OWN) ? NULL : real_calloc(count, size);
}

void *wrap_realloc(void *memory, size_t size)
{
    return heap_refuses(HEAP_OWN) ? NULL : real_realloc(memory, size);
}

char *wrap_strdup(const char *text)
{
    return heap_refuses(HEAP_OWN) ? NULL : real_strdup(text);
}

void wrap_free(void *memory)
{
    const char *text = watched;
    if (text && memory && memmem(memory, malloc_usable_size(memory), text, strlen(text)))
        unwiped++;
    real_free(memory);
}

void heap_watch_for(const char *text)
{
    watched = text;
    unwiped = 0;
}

size_t heap_unwiped_blocks(void)
{
    return unwiped;
}

void *heap_resize_unhooked(void *memory, size_t size)
{
    return real_realloc(memory, size);
}

void *heap_allocate_surely(size_t size)
{
    void *memory = real_malloc(size);
    EXPECT(memory);
    return memory;
}

static void *openssl_resize(void *memory, size_t size, const char *file, int line)
{
    (void)file, (void)line;
    return heap_refuses(HEAP_OPENSSL) ? NULL : real_realloc(memory, size);
}

static void *openssl_allocate(size_t size, const char *file, int line)
{
    return openssl_resize(NULL, size, file, line);
}

static void openssl_free(void *memory, const char *file, int line)
{
    (void)file, (void)line;
    real_free(memory);
}

bool heap_install(void)
{
    return CRYPTO_set_mem_functions(openssl_allocate, openssl_resize, openssl_free) == 1;
}

void faults_begin(void)
{
    faults.made = 0;
    faults.armed = true;
}

bool faults_struck(void)
{
    return faults.victim > 0 && faults.made >= faults.victim;
}

bool faults_end(void)
{
    faults.armed = false;
    return faults_struck();
}

const char *heap_describe_fault(void)
{
    static char text[80];
    if (faults_end())
        (void)snprintf(text, sizeof text, " (allocation %zu failed%s)", faults.victim,
                       faults.lasting ? ", and all after it" : "");
    return text;
}

static size_t run_until_none_fails(void (*attempt)(void), bool lasting)
{
    faults.lasting = lasting;
    faults.victim = 0;
    do {
        faults.victim++;
        faults.made = 0;
        attempt();
    } while (faults_end());
    size_t failed = faults.victim - 1;
    faults.victim = 0;
    return failed;
}

void fail_each_allocation(const char *path, unsigned heaps, void (*attempt)(void))
{
    /* Once with no fault, so that a library's one-time set-up is not what fails. */
    faults.heaps = 0;
    attempt();
    faults.heaps = heaps;
    size_t failed = run_until_none_fails(attempt, false);
    EXPECT_THAT(failed > 0 && run_until_none_fails(attempt, true) > 0, "%s allocates nothing", path);
    (void)fprintf(stderr, "%s: failed each of %zu allocations\n", path, failed);
}
