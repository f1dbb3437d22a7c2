#include "cache/files/job.h"

#include <errno.h>

/* Keeps a new thread from signalling its handle before job_start has set that up. */
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;

static void *job_thread_main(void *context)
{
    struct job *job = context;
    job->work(job->context);
    pthread_mutex_lock(&start_lock);
    (void)uv_async_send(&job->done);
    pthread_mutex_unlock(&start_lock);
    return NULL;
}

static void job_on_closed(uv_handle_t *handle)
{
    struct job *job = handle->data;
    job->finish(job->context);
}

static void job_on_done(uv_async_t *done)
{
    struct job *job = done->data;
    (void)pthread_join(job->thread, NULL);
    uv_close((uv_handle_t *)done, job_on_closed);
}

bool job_start(struct job *job, uv_loop_t *loop, struct problem *problem)
{
    pthread_mutex_lock(&start_lock);
    int error = pthread_create(&job->thread, NULL, job_thread_main, job);
    if (error == 0) {
        /* uv_loop_init has already made the descriptor that this needs, so it can't fail. */
        (void)uv_async_init(loop, &job->done, job_on_done);
        job->done.data = job;
    }
    pthread_mutex_unlock(&start_lock);
    if (error == 0)
        return true;
    errno = error;
    return problem_set(problem, "cannot start a thread to read it: %m");
}
