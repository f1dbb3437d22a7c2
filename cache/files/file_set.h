/* Reads files, and records the state of each path, so that a change to any of them can be seen later.
 * These calls block on the disk. Any thread may make them, but only one at a time for the same set. */
#pragma once

#include "auth/base/buffer.h"
#include "auth/base/problem.h"

#include <stdint.h>

#define CONFIGURATION_FILE_LIMIT (4 * MIB)

struct file_set {
    struct buffer paths; /* each ends with NUL */
    uint64_t signature;  /* a hash of the state of each path when it was read */
    /* For a first load, when no poll has watched the files. If this is not zero, a file that was written in
     * the last second is waited for until this monotonic time, and is then refused. */
    int64_t wait_until;
    bool was_still_changing; /* a file was refused for that reason */
};

/* The caller releases the set with file_set_free, which leaves it empty and usable. */
struct file_set file_set_empty(void);
void file_set_free(struct file_set *files);

/* The signature that the same paths have now. It follows symlinks, so it sees one that was repointed. */
uint64_t file_set_signature_now(const struct file_set *files);

/* The signature of a set with this one path. */
uint64_t file_signature(const char *path);

/* Records a path without reading it, and gives its own signature. */
MUST_CHECK bool file_set_add(struct file_set *files, const char *path, uint64_t *signature,
                             struct problem *problem);

/* True only where the folder has no such entry. A dangling symlink is not gone. */
bool file_is_gone(const char *path);

/* In all of these, files may be NULL where nobody follows changes. Problems name the path. */

/* Appends a regular file, up to the buffer's limit. An empty file is an error. */
MUST_CHECK bool file_read(struct file_set *files, const char *path, struct buffer *out,
                          struct problem *problem);

/* The same, but its problem leaves out the path, which could be a credential pasted in the wrong place. */
MUST_CHECK bool file_read_unnamed(struct file_set *files, const char *path, struct buffer *out,
                                  struct problem *problem);

/* Visits, in order of name, each entry that is neither hidden nor a folder. It stops at the first failure. */
typedef bool path_visitor(void *context, const char *path, const char *name, struct problem *problem);
MUST_CHECK bool folder_each(struct file_set *files, const char *folder, path_visitor *visit, void *context,
                            struct problem *problem);
bool is_folder(const char *path);
