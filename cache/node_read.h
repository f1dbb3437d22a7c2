/* Reading one Node for the join gate, with a consistent GET through its cluster's current endpoint.
 *
 * A worker starts a read and goes on with other work. The event loop does the rest, and every read ends
 * within about 4 s. Each cluster has its own bounds on connections, waiting reads and the loop's time, and
 * one that nobody has asked about lately costs nothing. */
#pragma once

#include "auth/base/problem.h"
#include "auth/join.h"

#include <pthread.h>
#include <uv.h>

#define NODE_READ_TIMEOUT (4 * SECOND)
#define NODE_READ_MOST_WAITING 1024 /* for each cluster; past it, the token with the most loses one */

struct cluster;
struct node_read;

/* The reads of all clusters. */
struct node_reads {
    struct registry *registry;
    struct transfers *transfers;
    pthread_mutex_t lock;
    struct node_read *arrivals; /* under the lock: those that the loop has yet to hear of */
    uv_async_t signal;
    struct node_reader *readers; /* one for each cluster that has had a read lately */
    uv_timer_t timer;            /* runs while there are readers */
};

/* Any thread. It holds the cluster and copies the name. NULL only when memory has run out.
 * The asker is the token that the read is for, or zero. Askers get fair shares of the cluster's reads.
 *
 * wake is called once, when there is a result. That is on the event loop, perhaps before this returns, and
 * with a lock that node_read_release takes: it must neither block nor release the read. */
MUST_CHECK struct node_read *node_read_start(struct node_reads *reads, struct cluster *cluster,
                                             struct span name, token_id asker, void (*wake)(void *context),
                                             void *context);

/* Any thread. False while the read is pending. The cause is set only for NODE_UNREADABLE. */
MUST_CHECK bool node_read_result(struct node_read *read, struct node *out, struct problem *cause);

/* Any thread. Takes NULL. Once it returns, wake is called no more. */
void node_read_release(struct node_read *read);

/* Event loop only. Stopping fails the reads that are pending, and none may start afterwards. */
void node_reads_start(struct node_reads *reads, uv_loop_t *loop, struct registry *registry,
                      struct transfers *transfers);
void node_reads_stop(struct node_reads *reads);
