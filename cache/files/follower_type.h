/* What the owner of a followed file provides, and the state that all followers share. See follow.h. */
#pragma once

#include "cache/files/file_set.h"
#include "cache/observer.h"

#include <uv.h>

struct follower;

struct follower_type {
    const char *kind;
    /* On any thread, and perhaps after follower_stop. It reads only through files. NULL with a problem. */
    void *(*load)(void *context, struct file_set *files, struct problem *problem);
    /* Puts what was loaded in force. It takes that, whatever the result. */
    bool (*apply)(void *context, void *loaded, struct problem *problem);
    /* Frees what was loaded and will not be applied. */
    void (*discard)(void *loaded);
    /* Optional: a poll at this monotonic time found the files as the last load saw them. */
    void (*confirmed)(void *context, int64_t time);
    /* Optional: a load or apply failed. It will be tried again. */
    void (*failed)(void *context, const struct problem *problem);
    /* Optional: undoes whatever apply did, at follower_stop. */
    void (*stop)(void *context);
    /* Frees the context, once no load is using it. */
    void (*release)(void *context);
    /* Optional, for a folder, which may never stop changing. With it, the follower loads at every poll that
     * sees a change, and at the monotonic time that this returns (INT64_MAX for none). The type itself must
     * then wait for each file to be still, and log each reload. */
    int64_t (*next_load)(void *context);
};

/* Followers that are polled together. */
struct poller {
    uv_timer_t timer;
    uv_work_t work;
    struct follower *all;
    struct follower *polling; /* the followers that the worker thread is polling now */
    int64_t started;
    int64_t duration; /* of the last poll */
};

struct followers {
    uv_loop_t *loop;
    const struct observer *observer;
    struct poller named; /* by a flag */
    struct poller in_folder;
    struct follower *queue;  /* a folder's files that wait to load */
    unsigned queued_batches; /* taken from the queue in turn, and running */
    unsigned hurried_loads;  /* those that have left the queue and are running */
    unsigned loading_threads;
};
