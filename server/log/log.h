/* The server's two logs, as JSON lines: decisions on standard output, all else on standard error.
 * Any thread may call these between log_start and log_stop, and none of them waits for the output.
 * When an output falls behind, whoever has the most lines waiting loses some, and standard error says so. */
#pragma once

#include "auth/base/instant.h"
#include "auth/base/problem.h"
#include "auth/reason.h"
#include "auth/token.h"

MUST_CHECK bool log_start(struct problem *problem);

/* Writes out the queued lines, waiting 2 seconds at most. */
void log_stop(void);

/* Returns this replica's name. It is the host name, which in a pod is the pod's name. */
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

/* This makes the message printable. The caller must have made the values printable. */
void log_event(enum log_level level, const char *event, const char *message, const struct log_field *fields,
               size_t count);

/* Logs an error that a client can cause at will, at most ten times a second for each client. The message is
 * one of a fixed set. peer and caller are printable, or NULL where they are not known. */
void log_client_event(const char *event, const char *message, const char *peer, const char *caller);

/* One line of the audit log. The strings are printable, never NULL, and borrowed only for the call. */
struct decision {
    struct instant time;
    const char *cluster;
    token_id id;
    enum reason reason;
    const char *caller;
    const char *peer;
    bool observed;
    bool held;
};
void log_decision(const struct decision *decision);

/* The same for the join gate. The ID may be zero. node and cause are printable, or NULL. */
void log_gate_decision(const struct decision *decision, const char *node, const char *cause, bool dry_run);

/* "admit" or "deny". */
const char *gate_answer_name(enum reason reason);

/* How many lines were lost, for lack of memory or because the output was too slow or failed. */
struct log_drops {
    uint64_t decisions;
    uint64_t events;
};
struct log_drops log_drops(void);
