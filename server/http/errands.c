#include "server/http/errands.h"

#include <utlist.h>

static void *run(void *context)
{
    struct errands *errands = context;
    pthread_mutex_lock(&errands->lock);
    while (errands->running || errands->queue) {
        struct errand *errand = errands->queue;
        if (!errand) {
            pthread_cond_wait(&errands->wake, &errands->lock);
            continue;
        }
        DL_DELETE(errands->queue, errand);
        bool running = errands->running;
        pthread_mutex_unlock(&errands->lock);
        if (running)
            errands->service->answer(errands->service->context, errand->exchange);
        else
            exchange_refuse(errand->exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping");
        pthread_mutex_lock(&errands->lock);
        uv_async_t *wake = errand->wake;
        MHD_resume_connection(errand->exchange->mhd);
        (void)uv_async_send(wake);
    }
    pthread_mutex_unlock(&errands->lock);
    return NULL;
}

bool errands_start(struct errands *errands, const struct service *service)
{
    *errands = (struct errands){.service = service,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .wake = PTHREAD_COND_INITIALIZER,
                                .running = true};
    if (pthread_create(&errands->thread, NULL, run, errands) == 0)
        return true;
    errands->running = false;
    return false;
}

void errands_stop(struct errands *errands)
{
    pthread_mutex_lock(&errands->lock);
    bool was_running = errands->running;
    errands->running = false;
    pthread_cond_signal(&errands->wake);
    pthread_mutex_unlock(&errands->lock);
    if (was_running)
        pthread_join(errands->thread, NULL);
}

bool errands_add(struct errands *errands, struct errand *errand)
{
    pthread_mutex_lock(&errands->lock);
    bool running = errands->running;
    if (running) {
        MHD_suspend_connection(errand->exchange->mhd);
        DL_APPEND(errands->queue, errand);
        pthread_cond_signal(&errands->wake);
    }
    pthread_mutex_unlock(&errands->lock);
    return running;
}

/* Taking the lock orders the other thread's writes before our reads. */
void errands_collect(struct errands *errands)
{
    pthread_mutex_lock(&errands->lock);
    pthread_mutex_unlock(&errands->lock);
}
