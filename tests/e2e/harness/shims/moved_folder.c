/* Preloaded, it finds the paths under $MOVED_FROM in $MOVED_TO, so a test can fill a system folder's place
 * with no privilege. It leaves out the headers of what it replaces, which would rename those functions. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

int open(const char *path, int flags, ...);
int stat(const char *path, void *status);
int lstat(const char *path, void *status);
void *fopen64(const char *path, const char *mode);

static const char *moved(const char *path)
{
    static _Thread_local char joined[PATH_MAX];
    const char *from = getenv("MOVED_FROM");
    const char *to = getenv("MOVED_TO");
    if (!from || !to || strncmp(path, from, strlen(from)) != 0 || strlen(to) + strlen(path) >= sizeof joined)
        return path;
    const char *rest = path + strlen(from);
    memcpy(joined, to, strlen(to) + 1);
    memcpy(joined + strlen(to), rest, strlen(rest) + 1);
    return joined;
}

/* A server creates no file, so there is never a mode to pass on. */
int open(const char *path, int flags, ...)
{
    int (*real)(const char *, int, ...) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "open");
    return real(moved(path), flags, 0);
}

int stat(const char *path, void *status)
{
    int (*real)(const char *, void *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "stat");
    return real(moved(path), status);
}

int lstat(const char *path, void *status)
{
    int (*real)(const char *, void *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "lstat");
    return real(moved(path), status);
}

void *fopen64(const char *path, const char *mode)
{
    void *(*real)(const char *, const char *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "fopen64");
    return real(moved(path), mode);
}

/* Under this name by an alias, as the compiler has a declaration of its own. */
void *open_stream(const char *path, const char *mode) __asm__("fopen") __attribute__((alias("fopen64")));
