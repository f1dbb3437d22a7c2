#include "server/http/listener.h"

#include "server/http/worker.h"

#include <stdlib.h>
#include <unistd.h>

bool listener_start(struct listener *listener, const struct listener_options *options,
                    struct problem *problem)
{
    *listener = (struct listener){.options = *options,
                                  .socket = -1,
                                  .roster = {.lock = PTHREAD_MUTEX_INITIALIZER, .limits = options->limits},
                                  .workers = calloc(options->threads, sizeof *listener->workers)};
    if (!listener->workers)
        return problem_no_memory(problem);
    listener->socket = address_listen(&listener->options.address, problem);
    if (listener->socket < 0)
        return false;
    if (!errands_start(&listener->errands, &listener->options.service))
        return problem_set(problem, "can't start a thread");
    for (; listener->worker_count < options->threads; listener->worker_count++)
        if (!worker_start(&listener->workers[listener->worker_count], listener))
            return problem_set(problem,
                               "can't start the HTTP server; check the limits on threads and open files");
    return true;
}

void listener_quiesce(struct listener *listener)
{
    for (unsigned i = 0; i < listener->worker_count; i++)
        worker_quiesce(&listener->workers[i]);
    /* Newcomers are refused at once, so that they try another replica. */
    if (listener->worker_count > 0)
        (void)shutdown(listener->socket, SHUT_RD);
}

void listener_stop(struct listener *listener)
{
    if (!listener->workers)
        return;
    errands_stop(&listener->errands);
    for (unsigned i = 0; i < listener->worker_count; i++)
        worker_stop(&listener->workers[i]);
    if (listener->socket >= 0)
        close(listener->socket);
    free(listener->workers);
    listener->workers = NULL;
    listener->worker_count = 0;
}
