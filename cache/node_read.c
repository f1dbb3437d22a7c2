#include "cache/node_read.h"

#include "auth/base/dns.h"
#include "cache/clock.h"
#include "cache/decode/node.h"
#include "cache/kube/api_fetcher.h"
#include "cache/store/registry.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define MOST_CONNECTIONS 8
#define TICK_MS 50
#define READER_IDLE_TIME (2 * SECOND)

/* Replies are parsed on the loop, so a cluster is charged for each, and sends no request while it owes more
 * than the allowance. Once that is spent, it gets at most 500 replies or 2 MiB a second. */
#define CHARGE_PER_REPLY (2 * MILLISECOND)
#define CHARGE_PER_KIB (MILLISECOND / 2)
#define CHARGE_ALLOWANCE (2 * SECOND)

struct node_read {
    atomic_uint holders; /* the caller and the loop */
    pthread_mutex_t wake_lock;
    void (*wake)(void *context); /* NULL once released */
    void *context;

    atomic_bool done; /* the next two are the loop's until this is set, and then never change */
    struct node node;
    struct problem cause;

    /* The loop's own. */
    struct cluster *cluster; /* held */
    token_id asker;
    size_t older_of_asker; /* how many older reads in the reader's list have the same asker */
    int64_t deadline;
    struct api_fetch *fetch; /* NULL while it waits its turn */
    struct node_read *prev;
    struct node_read *next;
    size_t name_size;
    char name[];
};

/* One cluster's reads. Event loop only. */
struct node_reader {
    struct node_reads *all;
    struct cluster *cluster; /* held */
    struct api_fetcher *fetcher;
    bool has_endpoint;
    struct node_read *reads; /* oldest first */
    size_t read_count;
    size_t sent_count;
    int64_t charged_until;
    int64_t used_at;
    struct node_reader *prev;
    struct node_reader *next;
};

static struct span node_read_name(const struct node_read *read)
{
    return (struct span){read->name, read->name_size};
}

static void node_read_drop_holder(struct node_read *read)
{
    if (atomic_fetch_sub(&read->holders, 1) > 1)
        return;
    pthread_mutex_destroy(&read->wake_lock);
    free(read);
}

/* Hands the result to the caller. The loop must not use the read afterwards. */
static void node_read_publish(struct node_read *read)
{
    cluster_release(read->cluster);
    read->done = true;
    pthread_mutex_lock(&read->wake_lock);
    if (read->wake)
        read->wake(read->context);
    pthread_mutex_unlock(&read->wake_lock);
    node_read_drop_holder(read);
}

static void reader_finish(struct node_reader *reader, struct node_read *read)
{
    struct node_read *newer = read->next;
    DL_DELETE(reader->reads, read);
    for (; newer; newer = newer->next) {
        if (newer->asker == read->asker)
            newer->older_of_asker--;
    }
    reader->read_count--;
    reader->used_at = clock_monotonic();
    node_read_publish(read);
}

static void reader_fail(struct node_reader *reader, struct node_read *read, const char *cause)
{
    if (read->fetch)
        reader->sent_count--;
    api_fetch_cancel(read->fetch);
    problem_set(&read->cause, "%s", cause);
    reader_finish(reader, read);
}

static void reader_on_reply(void *context, const struct api_fetch_result *result);

static bool reader_send(struct node_reader *reader, struct node_read *read)
{
    /* With no resourceVersion the read is consistent. A DNS name needs no escaping. */
    struct buffer path = api_path_of("/api/v1/nodes/");
    buffer_append_span(&path, node_read_name(read));
    struct api_fetch_order order = {.path = &path, .on_done = reader_on_reply, .context = read};
    read->fetch = api_fetch_start(reader->fetcher, &order);
    buffer_free(&path);
    return read->fetch != NULL;
}

/* A read waits behind those of its own token, but not behind the backlog of another. NULL if none waits. */
static struct node_read *reader_next_to_send(const struct node_reader *reader)
{
    struct node_read *chosen = NULL;
    for (struct node_read *read = reader->reads; read; read = read->next) {
        if (read->fetch)
            continue;
        if (!chosen || read->older_of_asker < chosen->older_of_asker)
            chosen = read;
    }
    return chosen;
}

static void reader_send_waiting(struct node_reader *reader)
{
    if (!reader->has_endpoint)
        return;
    if (reader->charged_until - clock_monotonic() > CHARGE_ALLOWANCE)
        return;
    while (reader->sent_count < MOST_CONNECTIONS) {
        struct node_read *read = reader_next_to_send(reader);
        if (!read)
            return;
        if (read->holders == 1)
            reader_fail(reader, read, "nobody waits for it");
        else if (reader_send(reader, read))
            reader->sent_count++;
        else
            reader_fail(reader, read, "out of memory");
    }
}

static void reader_charge(struct node_reader *reader, size_t reply_size)
{
    int64_t now = clock_monotonic();
    if (reader->charged_until < now)
        reader->charged_until = now;
    reader->charged_until += CHARGE_PER_REPLY + (int64_t)(reply_size / KIB) * CHARGE_PER_KIB;
}

static void reader_on_reply(void *context, const struct api_fetch_result *result)
{
    struct node_read *read = context;
    struct node_reader *reader = read->cluster->node_reader;
    long status = result->reply.status;
    if (result->document)
        read->node = node_decode(status, result->document->root, node_read_name(read), &read->cause);
    else if (status == 403)
        problem_set(&read->cause, "403 Forbidden: the credentials need RBAC to get nodes");
    else if (status == HTTP_NOT_FOUND && !result->problem->no_memory)
        api_status_problem(status, &read->cause);
    else
        read->cause = *result->problem;
    reader->sent_count--;
    reader_charge(reader, result->size);
    reader_finish(reader, read);
    reader_send_waiting(reader);
}

static struct node_reader *reader_create(struct node_reads *reads, struct cluster *cluster)
{
    struct node_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    /* A request times out just before its read does, so that the cause says how far it got. */
    reader->fetcher =
        api_fetcher_create(&(struct api_fetcher_options){.transfers = reads->transfers,
                                                         .most_connections = MOST_CONNECTIONS,
                                                         .timeout = NODE_READ_TIMEOUT - 100 * MILLISECOND,
                                                         .reply_limit = 1 * MIB,
                                                         .parse_budget = 16 * MIB,
                                                         .reads_not_found = true,
                                                         .yields_to_watches = true});
    if (!reader->fetcher) {
        free(reader);
        return NULL;
    }
    reader->all = reads;
    reader->cluster = cluster_hold(cluster);
    cluster->node_reader = reader;
    DL_APPEND(reads->readers, reader);
    return reader;
}

static void reader_destroy(struct node_reader *reader, const char *cause)
{
    while (reader->reads)
        reader_fail(reader, reader->reads, cause);
    api_fetcher_stop(reader->fetcher);
    DL_DELETE(reader->all->readers, reader);
    reader->cluster->node_reader = NULL;
    cluster_release(reader->cluster);
    free(reader);
}

static void reader_fail_overdue(struct node_reader *reader, int64_t now)
{
    while (reader->reads) {
        struct node_read *read = reader->reads;
        if (now < read->deadline)
            return;
        if (!reader->has_endpoint)
            reader_fail(reader, read, "the cluster has no usable kubeconfig yet");
        else if (read->fetch)
            reader_fail(reader, read, "the API server did not answer within 4 s");
        else
            reader_fail(reader, read, "this cluster's earlier reads of Nodes took up all of 4 s");
    }
}

/* Follows the cluster's endpoint and the clock. It may destroy the reader. */
static void reader_advance(struct node_reader *reader)
{
    struct registry *registry = reader->all->registry;
    const struct name_claim *claim = registry_claim_of(registry, reader->cluster);
    if (!claim) {
        reader_destroy(reader, "the cluster has been removed, or is now another server");
        return;
    }
    int64_t now = clock_monotonic();
    bool is_idle = !reader->reads && now - reader->used_at >= READER_IDLE_TIME;
    if (is_idle && reader->charged_until <= now) {
        reader_destroy(reader, "");
        return;
    }
    struct endpoint *endpoint = claim->endpoint(claim->context);
    if (endpoint) {
        api_fetcher_use(reader->fetcher, endpoint);
        reader->has_endpoint = true;
    } else if (reader->reads) {
        registry_hurry(registry, reader->cluster);
    }
    reader_fail_overdue(reader, now);
    reader_send_waiting(reader);
}

static void node_reads_on_tick(uv_timer_t *timer)
{
    struct node_reads *reads = timer->data;
    struct node_reader *reader;
    struct node_reader *next;
    DL_FOREACH_SAFE(reads->readers, reader, next) {
        reader_advance(reader);
    }
    if (!reads->readers)
        (void)uv_timer_stop(timer);
}

/* In a full list, the token with the most reads gives up its newest. False if that is the newcomer itself. */
static bool reader_make_room(struct node_reader *reader, struct node_read *newcomer)
{
    struct node_read *loser = NULL;
    for (struct node_read *read = reader->reads; read; read = read->next) {
        if (read->asker == newcomer->asker)
            newcomer->older_of_asker++;
        if (!loser || read->older_of_asker >= loser->older_of_asker)
            loser = read;
    }
    if (!loser || reader->read_count < NODE_READ_MOST_WAITING)
        return true;
    if (loser->older_of_asker <= newcomer->older_of_asker)
        return false;
    reader_fail(reader, loser,
                "too many reads of this cluster's Nodes are waiting, and most are for this token");
    return true;
}

/* False where the read has its result already. */
static bool node_read_enqueue(struct node_reads *reads, struct node_read *read)
{
    if (!dns_subdomain_valid(node_read_name(read)))
        return problem_set(&read->cause, "no Node can have that name");
    const struct name_claim *claim = registry_claim_of(reads->registry, read->cluster);
    if (!claim)
        return problem_set(&read->cause, "the cluster has been removed, or is now another server");
    if (!claim->endpoint) {
        read->node.outcome = NODE_NO_API_SERVER;
        return false;
    }
    struct node_reader *reader = read->cluster->node_reader;
    if (!reader)
        reader = reader_create(reads, read->cluster);
    if (!reader)
        return problem_no_memory(&read->cause);
    if (!reader_make_room(reader, read))
        return problem_set(&read->cause, "%d reads of this cluster's Nodes are waiting already",
                           NODE_READ_MOST_WAITING);
    DL_APPEND(reader->reads, read);
    reader->read_count++;
    reader_advance(reader);
    return true;
}

static void node_reads_on_signal(uv_async_t *signal)
{
    struct node_reads *reads = signal->data;
    pthread_mutex_lock(&reads->lock);
    struct node_read *arrivals = reads->arrivals;
    reads->arrivals = NULL;
    pthread_mutex_unlock(&reads->lock);

    struct node_read *read;
    struct node_read *next;
    DL_FOREACH_SAFE(arrivals, read, next) {
        if (!node_read_enqueue(reads, read))
            node_read_publish(read);
    }
    if (reads->readers && !uv_is_active((uv_handle_t *)&reads->timer))
        (void)uv_timer_start(&reads->timer, node_reads_on_tick, TICK_MS, TICK_MS);
}

struct node_read *node_read_start(struct node_reads *reads, struct cluster *cluster, struct span name,
                                  token_id asker, void (*wake)(void *context), void *context)
{
    struct node_read *read = malloc(sizeof *read + name.size);
    if (!read)
        return NULL;
    *read = (struct node_read){.holders = 2,
                               .wake_lock = PTHREAD_MUTEX_INITIALIZER,
                               .wake = wake,
                               .context = context,
                               .cluster = cluster_hold(cluster),
                               .asker = asker,
                               .deadline = clock_monotonic() + NODE_READ_TIMEOUT,
                               .name_size = name.size};
    if (name.size > 0)
        memcpy(read->name, name.data, name.size);
    pthread_mutex_lock(&reads->lock);
    DL_APPEND(reads->arrivals, read);
    pthread_mutex_unlock(&reads->lock);
    (void)uv_async_send(&reads->signal);
    return read;
}

bool node_read_result(struct node_read *read, struct node *out, struct problem *cause)
{
    if (!read->done)
        return false;
    *out = read->node;
    if (out->outcome == NODE_UNREADABLE)
        *cause = read->cause;
    return true;
}

void node_read_release(struct node_read *read)
{
    if (!read)
        return;
    pthread_mutex_lock(&read->wake_lock);
    read->wake = NULL;
    pthread_mutex_unlock(&read->wake_lock);
    node_read_drop_holder(read);
}

void node_reads_start(struct node_reads *reads, uv_loop_t *loop, struct registry *registry,
                      struct transfers *transfers)
{
    *reads =
        (struct node_reads){.registry = registry, .transfers = transfers, .lock = PTHREAD_MUTEX_INITIALIZER};
    (void)uv_timer_init(loop, &reads->timer);
    reads->timer.data = reads;
    /* uv_loop_init has already made the descriptor that this needs, so it can't fail. */
    (void)uv_async_init(loop, &reads->signal, node_reads_on_signal);
    reads->signal.data = reads;
}

void node_reads_stop(struct node_reads *reads)
{
    struct node_read *read;
    struct node_read *next_read;
    DL_FOREACH_SAFE(reads->arrivals, read, next_read) {
        problem_set(&read->cause, "bootgate is stopping");
        node_read_publish(read);
    }
    reads->arrivals = NULL;
    struct node_reader *reader;
    struct node_reader *next_reader;
    DL_FOREACH_SAFE(reads->readers, reader, next_reader) {
        reader_destroy(reader, "bootgate is stopping");
    }
    uv_close((uv_handle_t *)&reads->timer, NULL);
    uv_close((uv_handle_t *)&reads->signal, NULL);
}
