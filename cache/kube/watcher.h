/* Watches from a version, one short watch after another with a probe between them, and tells the freshness
 * what each shows. It never lists or connects: its owner gives it a version and a connection, and hears when
 * they will no longer do. Event loop only. */
#pragma once

#include "cache/kube/watch_request.h"
#include "cache/store/freshness.h"

/* A healthy API server answers well within this. */
#define USUAL_REPLY_TIME (250 * MILLISECOND)

#define THROTTLED_WARNING \
    "the API server throttles bootgate's lists (429); give bootgate's user a FlowSchema with room to spare"

enum watch_phase {
    WATCH_OFF, /* there is no connection */
    WATCH_PROBING,
    WATCH_REQUESTED,
    WATCH_REPLAYING,
    WATCH_OPEN,
    WATCH_BUSY,   /* open, with events waiting to be applied */
    WATCH_BEHIND, /* the same, for so long that the copy is not current */
    WATCH_THROTTLED,
};

/* All borrowed until watcher_stop. */
struct watcher_options {
    const char *probe;
    struct freshness *freshness;
    /* A watch has ended cleanly. The owner must go on with watcher_probe, or take the connection away. */
    void (*on_ended)(void *owner, bool server_is_leaving);
    /* The owner must take the connection away. */
    void (*on_failed)(void *owner, struct api_reply reply, const char *step, struct problem *fault);
    void *owner;
};

/* The owner may read the first four fields. It also counts its own failures in the fourth. */
struct watcher {
    enum watch_phase phase;
    struct watch_request watch;
    int64_t request_sent; /* of the watch or probe */
    unsigned failures;    /* since the last healthy watch */

    struct watcher_options options;
    struct api_connection *connection;
    uv_timer_t timer; /* each phase has its own use for it, and sets or stops it on entry */
    int64_t watch_duration;
    bool watch_ran_full_time;
    int64_t unwatched_since;
    int64_t relist_age;

    /* The oldest probe that the watch has yet to catch up with. The version is empty where there is none. */
    struct buffer probed_version;
    int64_t probed_at;
};

/* NULL when memory has run out. watcher_stop frees it. */
MUST_CHECK struct watcher *watcher_create(uv_loop_t *loop, struct watch_request watch,
                                          const struct watcher_options *options);
void watcher_stop(struct watcher *watcher);

/* Takes the version of a list that began at this time, and is now in force. */
void watcher_set_version(struct watcher *watcher, struct buffer *version, int64_t list_started);

/* Only a list can follow, since the server may have been restored to an older state. */
void watcher_forget_version(struct watcher *watcher);

/* Takes the connection, which is NULL if it could not be opened, and closes any other. Follow it with one of
 * the next two. */
void watcher_attach(struct watcher *watcher, struct api_connection *connection);
void watcher_watch(struct watcher *watcher);
void watcher_probe(struct watcher *watcher); /* and then watch */

/* The caller takes over the connection. The freshness is told nothing. */
MUST_CHECK struct api_connection *watcher_detach(struct watcher *watcher);

/* For a watch that has not failed: the copy is complete up to now. */
void watcher_close(struct watcher *watcher);

/* Whether it is long since a list, or a watch that caught up with a probe, showed the copy to be right. */
bool watcher_needs_list(const struct watcher *watcher, int64_t now);
