/* Reads files, and notes each path as it was then, so that a change to any of them can be seen later. */
#pragma once

#include "auth/base/buffer.h"
#include "auth/base/problem.h"

#include <stdint.h>

#define CONFIGURATION_FILE_LIMIT (4 * MIB)

struct file_set {
    struct buffer paths; /* each ends with NUL */
    uint64_t signature;  /* of them all, as they were when noted */
};

struct file_set file_set_empty(void);
void file_set_free(struct file_set *files);

/* The signature that the same paths have now. It follows symlinks, so it sees a swap. */
uint64_t file_set_signature_now(const struct file_set *files);

/* In all of these, files may be NULL where nobody follows changes. Problems name the path. */

/* Appends a regular file, up to the buffer's limit. A zero-length file is unreadable. */
MUST_CHECK bool file_read(struct file_set *files, const char *path, struct buffer *out,
                          struct problem *problem);

/* The same, but its problem leaves out the path, which could be a credential pasted in the wrong place. */
MUST_CHECK bool file_read_unnamed(struct file_set *files, const char *path, struct buffer *out,
                                  struct problem *problem);

/* Visits, sorted, each entry that is neither hidden nor a folder. */
typedef bool path_visitor(void *context, const char *path, const char *name, struct problem *problem);
MUST_CHECK bool folder_each(struct file_set *files, const char *folder, path_visitor *visit, void *context,
                            struct problem *problem);
bool is_folder(const char *path);
