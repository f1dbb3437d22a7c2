/* Follows files as they change. Each second, a worker thread polls every file that a follower last read.
 * Once two polls agree on a change, the follower loads on a worker thread and applies on the event loop,
 * so neither a slow disk nor a long parse holds up a watch. Call all of these on the event loop. */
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
    /* Optional: at this monotonic time, what is in force was still current. */
    void (*confirmed)(void *context, int64_t time);
    /* Optional: a load or apply failed. It will be tried again. */
    void (*failed)(void *context, const struct problem *problem);
    /* Optional: undoes whatever apply did, at follower_stop. */
    void (*stop)(void *context);
    /* Frees the context, once no load is using it. */
    void (*release)(void *context);
    /* For a folder, which may never stop changing: it loads at every poll that sees a change, and once more.
     * Its apply must itself wait for two loads to agree on each name. */
    bool settles_itself;
};

struct followers {
    uv_timer_t timer;
    uv_work_t work;
    const struct observer *observer;
    struct follower *all;
    struct follower *polling; /* the followers that the worker thread is polling now */
    int64_t poll_started;
};

void followers_start(struct followers *followers, uv_loop_t *loop, const struct observer *observer);

/* Stops every follower. Run the loop to its end before freeing followers. */
void followers_stop(struct followers *followers);

/* Both take the context, and release it on failure. source is for the log, and lives as long as the context.
 * follow_now loads before it returns, and fails if that fails; follow_soon loads in the background,
 * and is for a folder's file: source is its path, and its removal is no fault. */
MUST_CHECK bool follow_now(struct followers *followers, const struct follower_type *type, void *context,
                           const char *source, struct problem *problem);
MUST_CHECK struct follower *follow_soon(struct followers *followers, const struct follower_type *type,
                                        void *context, const char *source);
void follower_stop(struct follower *follower);
