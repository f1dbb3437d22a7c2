/* init's folder on disk. Files are named relative to it. */
#pragma once

#include "server/cli/init/pair.h"

#include <limits.h>

/* Leaves room in PATH_MAX for the longest file name in the folder. */
#define FOLDER_PATH_LONGEST (PATH_MAX - 2 * NAME_MAX)

struct folder {
    const char *path; /* borrowed */
    int lock;         /* The open folder, held with flock, or -1. */
};

struct path {
    char text[PATH_MAX];
};

/* Gives the empty path if the result does not fit. */
struct path path_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes the folder if need be, and waits for any other init in it. Close it, whatever the result. */
MUST_CHECK bool folder_open(struct folder *folder, const char *path, struct problem *problem);
void folder_close(struct folder *folder);

/* Also true for a file that can't be examined, so that init never overwrites one by mistake. */
bool folder_has(const struct folder *folder, const char *stem, const char *suffix);

/* Reads STEM.crt, and STEM.key if it is there. Free the pair, whatever the result. */
MUST_CHECK bool folder_read_pair(const struct folder *folder, const char *stem, struct pair *out,
                                 struct problem *problem);

/* Each file appears whole or not at all. A key is never readable by other users, even briefly. */
MUST_CHECK bool folder_write(const struct folder *folder, const char *stem, const char *suffix,
                             struct span content, struct problem *problem);
MUST_CHECK bool folder_write_certificate(const struct folder *folder, const char *stem,
                                         const struct pair *pair, struct problem *problem);
MUST_CHECK bool folder_write_pair(const struct folder *folder, const char *stem, const struct pair *pair,
                                  struct problem *problem);
