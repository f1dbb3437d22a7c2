#include "server/http/errands.h"

#include <string.h>
#include <utlist.h>

enum {
    MOST_ERRANDS = 64,
    MOST_PER_CALLER = 8,
};

static struct errand *next_waiting(const struct errands *errands)
{
    struct errand *errand = errands->all;
    while (errand && errand->taken_up)
        errand = errand->next;
    return errand;
}

static void *run(void *context)
{
    struct errands *errands = context;
    pthread_mutex_lock(&errands->lock);
    for (struct errand *errand; (errand = next_waiting(errands)) || errands->running;) {
        if (!errand) {
            pthread_cond_wait(&errands->wake, &errands->lock);
            continue;
        }
        errand->taken_up = true;
        bool running = errands->running;
        pthread_mutex_unlock(&errands->lock);
        if (running)
            errands->service->answer(errands->service->context, errand->exchange);
        else
            exchange_refuse(errand->exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping");
        pthread_mutex_lock(&errands->lock);
        MHD_resume_connection(errand->exchange->mhd);
        (void)uv_async_send(errand->wake);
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

static const char *refusal_of(const struct errands *errands, const char *caller)
{
    size_t all = 0;
    size_t its_own = 0;
    for (const struct errand *errand = errands->all; errand; errand = errand->next) {
        all++;
        its_own += strcmp(errand->caller, caller) == 0;
    }
    if (all >= MOST_ERRANDS || its_own >= MOST_PER_CALLER)
        return "too many listings and scrapes are under way: 8 for one caller, or 64 in all; try again";
    return errands->running ? NULL : "the server is stopping";
}

bool errands_add(struct errands *errands, struct errand *errand)
{
    pthread_mutex_lock(&errands->lock);
    const char *refusal = refusal_of(errands, errand->caller);
    if (!refusal) {
        MHD_suspend_connection(errand->exchange->mhd);
        DL_APPEND(errands->all, errand);
        pthread_cond_signal(&errands->wake);
    }
    pthread_mutex_unlock(&errands->lock);
    if (refusal)
        exchange_refuse(errand->exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", refusal);
    return !refusal;
}

void errands_remove(struct errands *errands, struct errand *errand)
{
    pthread_mutex_lock(&errands->lock);
    DL_DELETE(errands->all, errand);
    pthread_mutex_unlock(&errands->lock);
}

/* Taking the lock orders the other thread's writes before our reads. */
void errands_collect(struct errands *errands)
{
    pthread_mutex_lock(&errands->lock);
    pthread_mutex_unlock(&errands->lock);
}
