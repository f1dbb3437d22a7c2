/* A value parsed from one or two files, and replaced whole as they change. A bad change leaves the last good
 * value in force. Any thread may hold a version, which stays valid until it is released. */
#pragma once

#include "cache/files/follow.h"

#include <pthread.h>
#include <stdatomic.h>

struct setting_type {
    const char *kind; /* its name in logs and metrics */
    /* texts has one span for each path. On failure this returns NULL and sets the problem. */
    void *(*parse)(const struct span *texts, struct problem *problem);
    void (*free)(void *value);
};

/* One parsed value, with a reference count. */
struct version {
    atomic_uint holders;
    const struct setting_type *type;
    void *value;
};

/* A setting whose flag was not given stays zeroed. */
struct setting {
    const struct setting_type *type;
    const char *paths[2];
    struct follower_type follower_type;
    pthread_mutex_t lock;
    struct version *current;
    atomic_uint generation; /* counts changes, so that a reader can see one without the lock */
};

/* Loads the first value before it returns. second_path may be NULL, and both paths must outlive the
 * setting. Call this on the event loop's thread. */
MUST_CHECK bool setting_follow(struct setting *setting, const struct setting_type *type, const char *path,
                               const char *second_path, struct followers *followers, struct problem *problem);

/* Call this after the followers have stopped and the event loop has run to its end. */
void setting_destroy(struct setting *setting);

/* Returns the current version for the caller to release, or NULL if the setting was not given.
 * version_value and version_release accept NULL. */
MUST_CHECK struct version *setting_hold(struct setting *setting);
void *version_value(const struct version *version);
void version_release(struct version *version);
