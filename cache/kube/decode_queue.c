#include "cache/kube/decode_queue.h"

#include <stdlib.h>
#include <utlist.h>

/* A full page of tokens as kubeadm makes them is a quarter of this. */
#define ORDINARY_LIMIT (2 * MIB)
/* A real page's tree and records take about this many times its text. */
#define USUAL_EXPANSION 4

enum job_state {
    JOB_WAITING,
    JOB_STARTING, /* first in its lane, and its tenant is charged for the room that it wants */
    JOB_RUNNING,
    JOB_CANCELLED, /* while running */
    JOB_DONE,
};

struct decode_job {
    uv_work_t work;
    struct decode_queue *queue;
    struct decode_lane *lane;
    struct decode_job **line; /* the lane's list that it is in, until it runs */
    struct decode_order order;
    enum job_state state;
    size_t bytes;
    struct decode_job *prev, *next;

    /* While the job runs, these belong to its thread. One of the decoders is zeroed. */
    struct list_decoder list;
    struct watch_decoder watch;
    size_t parse_budget;
    bool ok;
    struct problem problem;
};

static void decode_queue_on_timer(uv_timer_t *timer);

/* Starting a job may evict a tenant, so it is done from a timer, when no tenant's code is running. */
static void start_jobs_soon(struct decode_queue *queue)
{
    if (!uv_is_closing((uv_handle_t *)&queue->timer))
        (void)uv_timer_start(&queue->timer, decode_queue_on_timer, 0, 0);
}

static void decode_job_free(struct decode_job *job)
{
    list_decoder_reset(&job->list);
    watch_decoder_reset(&job->watch);
    free(job);
}

static void decode_on_thread(uv_work_t *work)
{
    struct decode_job *job = work->data;
    if (job->order.list)
        job->ok = list_decoder_read_page(&job->list, job->parse_budget, &job->problem);
    else
        job->ok = watch_decoder_read_event(&job->watch, job->parse_budget, &job->problem);
}

static void decode_on_finished(uv_work_t *work, int status)
{
    (void)status;
    struct decode_job *job = work->data;
    job->lane->running = NULL;
    start_jobs_soon(job->queue);
    if (job->state == JOB_CANCELLED) {
        job->queue->memory->being_freed -= job->bytes;
        decode_job_free(job);
        return;
    }
    job->state = JOB_DONE;
    job->order.on_done(job->order.context);
}

static void join_line(struct decode_job *job, struct decode_job **line)
{
    job->line = line;
    DL_APPEND(*line, job);
}

static void leave_line(struct decode_job *job)
{
    if (job->line)
        DL_DELETE(*job->line, job);
    job->line = NULL;
}

/* The two lines alternate, so that tenants who always have a review held can't shut the others out. */
static struct decode_job *next_job(const struct decode_lane *lane)
{
    if (!lane->hurried)
        return lane->waiting;
    if (lane->last_was_hurried && lane->waiting)
        return lane->waiting;
    return lane->hurried;
}

static void start_next_job(struct decode_queue *queue, struct decode_lane *lane)
{
    if (lane->running)
        return;
    struct decode_job *job;
    size_t wanted;
    size_t room;
    /* The tenant that is evicted may be the job's own, and then no other must go for that job's sake. */
    do {
        job = next_job(lane);
        if (!job)
            return;
        job->state = JOB_STARTING;
        wanted = USUAL_EXPANSION * job->order.text_size;
    } while (memory_budget_evict_for(queue->memory, wanted, &room));

    /* Crafted JSON can take 80 times its size. The other lane may need the other half of the room. */
    job->parse_budget = room / 2;
    if (job->parse_budget < wanted)
        job->parse_budget = wanted;
    if (job->parse_budget > DECODE_PARSE_BUDGET)
        job->parse_budget = DECODE_PARSE_BUDGET;
    lane->last_was_hurried = job->line == &lane->hurried;
    leave_line(job);
    lane->running = job;
    job->state = JOB_RUNNING;
    (void)uv_queue_work(queue->timer.loop, &job->work, decode_on_thread, decode_on_finished);
}

static void decode_queue_on_timer(uv_timer_t *timer)
{
    struct decode_queue *queue = timer->data;
    start_next_job(queue, &queue->ordinary);
    start_next_job(queue, &queue->huge);
}

void decode_queue_start(struct decode_queue *queue, uv_loop_t *loop, struct memory_budget *memory)
{
    *queue = (struct decode_queue){.memory = memory};
    (void)uv_timer_init(loop, &queue->timer);
    queue->timer.data = queue;
}

void decode_queue_stop(struct decode_queue *queue)
{
    uv_close((uv_handle_t *)&queue->timer, NULL);
}

struct decode_job *decode_job_start(struct decode_queue *queue, const struct decode_order *order)
{
    struct decode_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->work.data = job;
    job->queue = queue;
    job->order = *order;
    if (order->list) {
        job->bytes = list_decoder_bytes(order->list);
        job->list = *order->list;
        *order->list = list_decoder_for(job->list.handler, job->list.context);
    } else {
        job->bytes = order->watch->received.size;
        job->watch = *order->watch;
        *order->watch = watch_decoder_for(job->watch.handler, job->watch.context);
    }
    job->lane = &queue->ordinary;
    if (order->text_size > ORDINARY_LIMIT)
        job->lane = &queue->huge;
    join_line(job, &job->lane->waiting);
    start_jobs_soon(queue);
    return job;
}

bool decode_job_is_done(const struct decode_job *job)
{
    return job->state == JOB_DONE;
}

bool decode_job_finish(struct decode_job *job, struct problem *problem)
{
    if (job->order.list)
        *job->order.list = job->list;
    else
        *job->order.watch = job->watch;
    bool ok = job->ok;
    if (!ok)
        *problem = job->problem;
    free(job);
    return ok;
}

void decode_job_cancel(struct decode_job *job)
{
    if (!job)
        return;
    if (job->state == JOB_RUNNING) {
        job->state = JOB_CANCELLED;
        job->bytes = decode_job_bytes(job);
        job->queue->memory->being_freed += job->bytes;
        return;
    }
    leave_line(job);
    decode_job_free(job);
}

void decode_job_hurry(struct decode_job *job)
{
    if (!job || job->line != &job->lane->waiting)
        return;
    leave_line(job);
    join_line(job, &job->lane->hurried);
}

bool decode_job_is_ordinary(const struct decode_job *job)
{
    if (!job)
        return false;
    return job->lane == &job->queue->ordinary;
}

size_t decode_job_bytes(const struct decode_job *job)
{
    if (!job)
        return 0;
    if (job->state == JOB_WAITING)
        return job->bytes;
    /* The tree can't be measured from here while it grows, so it counts at its usual size. */
    return job->bytes + USUAL_EXPANSION * job->order.text_size;
}
