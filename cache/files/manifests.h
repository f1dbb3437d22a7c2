/* Reads the token Secrets in a manifest file. This blocks on the disk. Any thread may call it. */
#pragma once

#include "cache/decode/manifest.h"
#include "cache/files/file_set.h"

/* Borrows the file name and the object for the call. */
typedef bool manifest_visitor(void *context, const char *file, const struct secret_object *object,
                              struct problem *problem);

/* A folder is an error. The problem names the file, and the line. files may be NULL. */
MUST_CHECK bool manifest_file_each_token(struct file_set *files, const char *path, manifest_visitor *visit,
                                         void *context, struct problem *problem);

/* Whether a folder's entry of this name is read: .yaml, .yml and .json files are. */
bool has_manifest_extension(const char *name);
