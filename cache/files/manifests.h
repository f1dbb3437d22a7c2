/* Reads the token Secrets at a path: one manifest, or a folder's .yaml, .yml and .json files.
 * This blocks on the disk. Any thread may call it. */
#pragma once

#include "cache/decode/manifest.h"
#include "cache/files/file_set.h"

/* Borrows the file name and the object for the call. */
typedef bool manifest_visitor(void *context, const char *file, const struct secret_object *object,
                              struct problem *problem);

/* Stops at the first file that can't be read; the problem names it, and the line. files may be NULL. */
MUST_CHECK bool manifests_each_token(struct file_set *files, const char *path, manifest_visitor *visit,
                                     void *context, struct problem *problem);

/* The same for one file; a folder is an error. */
MUST_CHECK bool manifest_file_each_token(struct file_set *files, const char *path, manifest_visitor *visit,
                                         void *context, struct problem *problem);

/* Whether a folder's entry of this name is read. */
bool has_manifest_extension(const char *name);
