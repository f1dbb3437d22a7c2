/* The cache never prints: it tells an observer what happened. */
#pragma once

#include "auth/base/problem.h"

enum event_type {
    EVENT_READY,
    EVENT_CLUSTER_ADDED,
    EVENT_CLUSTER_REMOVED,
    EVENT_CLUSTER_STATE,
    EVENT_DISCOVERY_STATE,
    EVENT_BAD_OBJECT,
    EVENT_RELOADED,
    EVENT_RELOAD_FAILED,
};

/* Fields that don't apply are NULL. All are borrowed for the call, and hold no secret. */
struct event {
    enum event_type type;
    bool is_fault;
    const char *message;
    const char *cluster;
    const char *state;
    const char *source;
    const char *kind;
    const char *namespace;
    const char *name;
};

struct observer {
    /* Called from any thread. It must not block, or call back into the cache. */
    void (*notify)(void *context, const struct event *event);
    void *context;
};

void observer_notify(const struct observer *observer, struct event event);

/* Reports that a file or discovered kubeconfig has changed. fault is NULL if the change was applied. */
void observer_reload(const struct observer *observer, const char *kind, const char *source,
                     const struct problem *fault);

/* Reports that a source whose last reload failed no longer exists. */
void observer_reload_gone(const struct observer *observer, const char *kind, const char *source);
