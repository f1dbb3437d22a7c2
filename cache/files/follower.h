/* What the two halves of following share: follow.c decides when a follower must load, and follower.c loads
 * it. No other file includes this. Event loop only. */
#pragma once

#include "cache/files/follower_type.h"
#include "cache/files/settling.h"

struct follower {
    struct followers *followers;
    struct poller *poller;
    const struct follower_type *type;
    void *context;
    const char *source;
    struct file_set files;  /* as last loaded */
    uint64_t polled;        /* the signature that the poll under way found */
    uint64_t seen;          /* the signature at the last poll or load */
    int64_t still_since;    /* when that was first seen */
    int64_t settling_since; /* when the files were first seen to differ from those loaded; or zero */
    bool reported_unsettled;
    bool is_failing; /* the observer last heard of a failure */
    struct retry retry;
    bool lacked_thread; /* its last load could not start, so even a change waits for the retry */
    bool loaded_once;
    bool queued;
    bool hurried; /* a review asked for it while it was busy */
    bool busy;    /* another thread is polling or loading */
    bool stopped;
    struct follower *prev, *next;
    struct follower *prev_queued, *next_queued;
    struct follower *next_polling;
};

/* Loads and applies before it returns, once the files have been still. */
MUST_CHECK bool follower_load_first(struct follower *follower, struct problem *problem);

/* Loads in the background: at once if a flag named it, and otherwise in its turn. */
void follower_request_load(struct follower *follower);
void follower_hurry(struct follower *follower);
void follower_leave_queue(struct follower *follower);

/* Ends the busy state. If the follower was stopped meanwhile, this frees it and returns false. */
bool follower_end_busy(struct follower *follower);
void follower_free(struct follower *follower);

/* fault is NULL for a reload that succeeded. */
void follower_report_reload(struct follower *follower, const struct problem *fault);
