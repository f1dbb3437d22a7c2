/* Follows files as they change. A worker thread polls every file that a follower last read. Once a change has
 * been still for a second, the follower loads on another thread and applies on the event loop, so neither a
 * slow disk nor a long parse holds up a watch.
 *
 * What a flag names is polled ten times a second, and loads at once on a thread of its own. A folder's files
 * may be thousands, so they are polled apart, once a second, and take turns to load.
 *
 * Call all of these on the event loop. */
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

void followers_start(struct followers *followers, uv_loop_t *loop, const struct observer *observer);

/* Stops every follower. Run the loop to its end before freeing followers. */
void followers_stop(struct followers *followers);

/* Both take the context, and release it on failure. source is for the log, and lives as long as the context.
 * follow_now loads before it returns, and fails if that fails; follow_soon loads in the background,
 * and is for a folder's file: source is its path, and its removal is no fault.
 * Neither takes a file that was written in the last second. follow_now waits up to 5 s for it to be still. */
MUST_CHECK bool follow_now(struct followers *followers, const struct follower_type *type, void *context,
                           const char *source, struct problem *problem);
MUST_CHECK struct follower *follow_soon(struct followers *followers, const struct follower_type *type,
                                        void *context, const char *source);
void follower_stop(struct follower *follower);

/* For a follower from follow_soon: if it is waiting to load, it loads now. */
void follower_hurry(struct follower *follower);
