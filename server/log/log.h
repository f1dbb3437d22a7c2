/* The server's two logs, as JSON lines: decisions on standard output, all else on standard error.
 * Any thread may call these between log_start and log_stop, and none of them waits for the output.
 * When an output falls behind, whoever has the most lines waiting loses some, and standard error says so. */
#pragma once

#include "auth/base/problem.h"
#include "server/log/last_line.h"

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

/* This counts towards the caller's ten a second. */
void log_secret_checked(const char *cluster, token_id id, const char *peer, const char *caller);

/* last belongs to the connection that asked. */
void log_decision(const struct decision *decision, struct last_line *last);

/* How many lines were lost, for lack of memory or because the output was too slow or failed. */
struct log_drops {
    uint64_t decisions;
    uint64_t events;
};
struct log_drops log_drops(void);
