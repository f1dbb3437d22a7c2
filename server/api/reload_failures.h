/* The files and discovered kubeconfigs of one kind whose last reload failed. There is an entry for each, so
 * no failure can push out another. It starts zeroed, and any thread may call these. */
#pragma once

#include "cache/name_table.h"

#include <jansson.h>
#include <pthread.h>

enum {
    RELOAD_FAILURES_MOST_SHOWN = 32
};

struct reload_failures {
    pthread_mutex_t lock;
    struct name_table by_source;
};

/* The message is printable. False when memory has run out. */
MUST_CHECK bool reload_failures_add(struct reload_failures *failures, const char *source,
                                    const char *message);

/* For a source that has recovered or gone. */
void reload_failures_remove(struct reload_failures *failures, const char *source);

/* Appends the oldest failures to the array. False when memory has run out. */
MUST_CHECK bool reload_failures_report(struct reload_failures *failures, const char *kind, json_t *items);

void reload_failures_free(struct reload_failures *failures);
