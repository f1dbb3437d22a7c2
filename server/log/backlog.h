/* The lines that wait for a log's reader. Each has an owner, such as a cluster, and when they don't all fit,
 * the owner that has the most loses its newest. The caller does any locking. */
#pragma once

#include "auth/base/span.h"
#include "server/log/name_counts.h"

/* It starts zeroed, but for its capacity. */
struct backlog {
    size_t capacity; /* in bytes, bookkeeping included */
    size_t size;
    struct backlog_line *lines; /* oldest first */
    struct name_table owners;   /* those that have lines */
    struct backlog_owner *turn; /* whose line is next when owners take turns; NULL for the first */
    uint64_t dropped;           /* in all */
    struct name_table losses;   /* a name_count for each owner; the caller may take the table, and zero it */
};

/* Copies the line and the owner's name. Any line that is dropped, this one or another, is counted. */
void backlog_add(struct backlog *backlog, const char *owner, struct span line);

/* Counts a line that never reached the backlog. */
void backlog_count_loss(struct backlog *backlog, const char *owner);

/* Returns the line to write next, borrowed until the backlog changes, or an empty span. Lines keep their
 * order until the backlog is a quarter full. Then owners take turns, so that none waits behind another's
 * flood. */
struct span backlog_peek(const struct backlog *backlog);

/* Removes the line that backlog_peek returns. There must be one. */
void backlog_pop(struct backlog *backlog);

/* Drops and counts every line. */
void backlog_drop_all(struct backlog *backlog);
