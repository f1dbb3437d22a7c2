#include "server/http/slow_queue.h"

#include <string.h>
#include <utlist.h>

static void refuse_while_stopping(struct exchange *exchange)
{
    exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping");
}

/* With the lock held. Returns NULL once the queue has been stopped and no job is waiting. */
static struct slow_job *slow_queue_await_job(struct slow_queue *queue)
{
    for (;;) {
        for (struct slow_job *job = queue->jobs; job; job = job->next)
            if (!job->started)
                return job;
        if (!queue->running)
            return NULL;
        pthread_cond_wait(&queue->changed, &queue->lock);
    }
}

static void *slow_queue_thread(void *context)
{
    struct slow_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    for (;;) {
        struct slow_job *job = slow_queue_await_job(queue);
        if (!job)
            break;
        job->started = true;
        bool running = queue->running;

        pthread_mutex_unlock(&queue->lock);
        if (running)
            queue->service->answer(queue->service->context, job->exchange);
        else
            refuse_while_stopping(job->exchange);
        pthread_mutex_lock(&queue->lock);

        suspension_end(job->exchange->suspension);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

bool slow_queue_start(struct slow_queue *queue, const struct service *service)
{
    *queue = (struct slow_queue){.service = service,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .running = true};
    if (pthread_create(&queue->thread, NULL, slow_queue_thread, queue) != 0) {
        queue->running = false;
        return false;
    }
    return true;
}

void slow_queue_stop(struct slow_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool was_running = queue->running;
    queue->running = false;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    if (was_running)
        pthread_join(queue->thread, NULL);
}

static bool slow_queue_is_full(const struct slow_queue *queue, const char *caller)
{
    size_t in_all = 0;
    size_t of_caller = 0;
    for (const struct slow_job *job = queue->jobs; job; job = job->next) {
        in_all++;
        if (strcmp(job->caller, caller) == 0)
            of_caller++;
    }
    const struct slow_limits *limits = &queue->service->limits.slow_requests;
    return in_all >= limits->in_all || of_caller >= limits->per_caller;
}

bool slow_queue_add(struct slow_queue *queue, struct slow_job *job)
{
    pthread_mutex_lock(&queue->lock);
    bool full = slow_queue_is_full(queue, job->caller);
    bool accepted = queue->running && !full;
    if (accepted) {
        suspension_begin(job->exchange->suspension);
        DL_APPEND(queue->jobs, job);
        pthread_cond_signal(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);

    const struct slow_limits *limits = &queue->service->limits.slow_requests;
    if (full)
        exchange_refuse(job->exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "too many %s are under way: %zu for one caller, or %zu in all; try again",
                        limits->name, limits->per_caller, limits->in_all);
    else if (!accepted)
        refuse_while_stopping(job->exchange);
    return accepted;
}

void slow_queue_remove(struct slow_queue *queue, struct slow_job *job)
{
    pthread_mutex_lock(&queue->lock);
    DL_DELETE(queue->jobs, job);
    pthread_mutex_unlock(&queue->lock);
}
