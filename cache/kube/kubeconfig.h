/* The three ways to learn of an API server. Each gives a checked endpoint for the caller to free, or NULL.
 * Any thread may call them. Each file that is read is noted in files, unless that is NULL. */
#pragma once

#include "cache/files/file_set.h"
#include "cache/kube/endpoint.h"

/* A file's current context, as kubectl reads it. */
MUST_CHECK struct endpoint *kubeconfig_load(struct file_set *files, const char *path,
                                            struct problem *problem);

/* One that a tenant may have written: it must be https://, and can name no file or proxy. */
MUST_CHECK struct endpoint *kubeconfig_parse_untrusted(struct span text, struct problem *problem);

/* The cluster that this pod runs in, as its ServiceAccount. */
MUST_CHECK struct endpoint *kubeconfig_in_cluster(struct file_set *files, struct problem *problem);
