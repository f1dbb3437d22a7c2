/* The server's two logs, as JSON lines: decisions on standard output, all else on standard error.
 * Any thread may call these between log_start and log_stop, and none of them waits. */
#pragma once

#include "auth/base/instant.h"
#include "auth/base/problem.h"
#include "auth/reason.h"
#include "auth/token.h"

#include <stdatomic.h>

MUST_CHECK bool log_start(struct problem *problem);
void log_stop(void); /* flushes, for 2 s at most */

/* This process's name among its replicas: the host's, which in a pod is the pod's. */
const char *log_replica(void);

enum log_level {
    LOG_INFO,
    LOG_ERROR,
};

/* A NULL value leaves the field out. */
struct log_field {
    const char *name;
    const char *value;
};

/* The message is made printable here. Values already are. */
void log_event(enum log_level level, const char *event, const char *message, const struct log_field *fields,
               size_t count);

/* For events that a caller can cause at will. Zeroed is ready. */
struct log_throttle {
    _Atomic int64_t second;
    atomic_uint count;
};
bool log_throttle_allows(struct log_throttle *throttle);

/* Every string is a checked name or an address, so none needs escaping. */
struct decision {
    struct instant time;
    const char *cluster;
    token_id id;
    enum reason reason;
    const char *caller;
    const char *peer;
    bool observed;
};
void log_decision(const struct decision *decision);

struct log_drops {
    uint64_t decisions;
    uint64_t events;
};
struct log_drops log_drops(void);
