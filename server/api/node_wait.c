#include "server/api/node_wait.h"

#include "cache/clock.h"

/* A read ends sooner by itself, unless the cache's event loop is stuck. With the default --max-wait before
 * it, this fits the 10 s that an API server gives an admission webhook. */
#define NODE_WAIT_LONGEST (NODE_READ_TIMEOUT + 500 * MILLISECOND)

static void node_wait_on_wake(void *exchange)
{
    exchange_wake(exchange);
}

static bool node_wait_begin(struct node_wait *wait, struct exchange *exchange,
                            const struct node_wait_terms *terms)
{
    wait->read =
        node_read_start(terms->reads, terms->cluster, terms->name, terms->asker, node_wait_on_wake, exchange);
    if (!wait->read)
        return false;
    wait->cluster = cluster_hold(terms->cluster);
    wait->deadline = clock_monotonic() + NODE_WAIT_LONGEST;
    return true;
}

bool node_wait_poll(struct node_wait *wait, struct exchange *exchange, const struct node_wait_terms *terms,
                    struct node *out, struct problem *cause)
{
    if (!wait->read) {
        if (!node_wait_begin(wait, exchange, terms)) {
            problem_no_memory(cause);
            goto unreadable;
        }
    }
    if (wait->cluster != terms->cluster) {
        problem_set(cause, "the cluster's name went to another cluster while the Node was being read");
        goto unreadable;
    }
    if (node_read_result(wait->read, out, cause)) {
        node_wait_end(wait);
        return true;
    }
    if (!exchange->may_defer) {
        problem_set(cause, "bootgate is stopping, or the caller has gone");
        goto unreadable;
    }
    if (clock_monotonic() >= wait->deadline) {
        problem_set(cause, "bootgate was too busy to read the Node in time");
        goto unreadable;
    }
    exchange_defer(exchange, wait->deadline);
    return false;

unreadable:
    *out = (struct node){.outcome = NODE_UNREADABLE};
    node_wait_end(wait);
    return true;
}

void node_wait_end(struct node_wait *wait)
{
    if (!wait->read)
        return;
    node_read_release(wait->read);
    cluster_release(wait->cluster);
    *wait = (struct node_wait){0};
}
