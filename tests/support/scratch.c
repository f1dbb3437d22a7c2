#include "support/scratch.h"

#include "support/suite.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char *root;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_root(void)
{
    (void)nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!root) {
        const char *parent = getenv("TMPDIR");
        root = mkdtemp((char *)text_of("%s/bootgate-test-XXXXXX", parent ? parent : P_tmpdir));
        EXPECT(root && atexit(remove_root) == 0);
    }
    return text_of("%s/%s", root, name);
}

const char *scratch_folder(const char *name)
{
    const char *path = scratch_path(name);
    EXPECT(mkdir(path, 0700) == 0 || errno == EEXIST);
    return path;
}

const char *scratch_write(const char *name, const char *text)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "we");
    EXPECT(file);
    bool written = fputs(text, file) >= 0;
    EXPECT(fclose(file) == 0 && written);
    /* A file that was written in the last second would be waited for. */
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = time(NULL) - 60}};
    EXPECT(utimensat(AT_FDCWD, path, times, 0) == 0);
    return path;
}

const char *scratch_link(const char *name, const char *target)
{
    const char *path = scratch_path(name);
    const char *aside = scratch_path(".link");
    EXPECT(symlink(target, aside) == 0 && rename(aside, path) == 0);
    return path;
}
