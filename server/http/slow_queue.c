#include "server/http/slow_queue.h"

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
        if (!running)
            refuse_while_stopping(job->exchange);
        else if (*job->dropped)
            exchange_refuse(job->exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the connection was dropped");
        else
            queue->service->answer(queue->service->context, job->exchange);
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

bool slow_queue_add(struct slow_queue *queue, struct slow_job *job)
{
    pthread_mutex_lock(&queue->lock);
    bool accepted = queue->running;
    if (accepted) {
        suspension_begin(job->exchange->suspension);
        DL_APPEND(queue->jobs, job);
        pthread_cond_signal(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);

    if (!accepted)
        refuse_while_stopping(job->exchange);
    return accepted;
}

void slow_queue_remove(struct slow_queue *queue, struct slow_job *job)
{
    pthread_mutex_lock(&queue->lock);
    DL_DELETE(queue->jobs, job);
    pthread_mutex_unlock(&queue->lock);
}
