#include "server/http/listener.h"

#include "server/http/worker.h"

#include <stdlib.h>
#include <unistd.h>

static struct quota port_quota(struct port *port, size_t in_all, size_t per_caller)
{
    return (struct quota){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .connections = &port->connections,
                          .in_all = in_all,
                          .per_caller = per_caller};
}

bool listener_start(struct listener *listener, const struct port_options *options, struct problem *problem)
{
    *listener = (struct listener){
        .port = {.options = *options,
                 .socket = -1,
                 .is_loopback = address_is_loopback(&options->address),
                 .connections = {.lock = PTHREAD_MUTEX_INITIALIZER, .limits = options->limits}}};
    struct port *port = &listener->port;
    const struct request_limits *limits = &options->service.limits;
    port->quick_memory = port_quota(port, limits->quick_memory.bytes, limits->quick_memory.bytes);
    port->slow_memory = port_quota(port, limits->slow_memory.bytes, limits->slow_memory.bytes);
    port->slow_requests = port_quota(port, limits->slow_requests.in_all, limits->slow_requests.per_caller);
    port->chunked_uploads = port_quota(port, SIZE_MAX, CHUNKED_UPLOADS_PER_CALLER);

    listener->workers = calloc(options->threads, sizeof *listener->workers);
    if (!listener->workers)
        return problem_no_memory(problem);
    port->socket = address_listen(&port->options.address, options->sharing, problem);
    if (port->socket < 0)
        return false;
    if (!slow_queue_start(&port->slow_queue, &port->options.service))
        return problem_set(problem, "can't start a thread");
    for (unsigned i = 0; i < options->threads; i++) {
        bool enforces_deadlines = i == 0;
        if (!worker_start(&listener->workers[i], port, enforces_deadlines))
            return problem_set(problem,
                               "can't start the HTTP server; check the limits on threads and open files");
        listener->worker_count++;
    }
    return true;
}

void listener_stop_accepting(struct listener *listener)
{
    for (unsigned i = 0; i < listener->worker_count; i++)
        worker_stop_accepting(&listener->workers[i]);
    /* The kernel now refuses new connections at once, so that their callers try another replica. */
    if (listener->worker_count > 0)
        (void)shutdown(listener->port.socket, SHUT_RD);
}

void listener_stop(struct listener *listener)
{
    if (!listener->workers)
        return;
    /* These go first, because a worker can't stop while one of its requests is suspended. */
    listener->port.deferrals_ended = true;
    slow_queue_stop(&listener->port.slow_queue);
    for (unsigned i = 0; i < listener->worker_count; i++)
        worker_stop(&listener->workers[i]);
    if (listener->port.socket >= 0)
        close(listener->port.socket);
    free(listener->workers);
    listener->workers = NULL;
    listener->worker_count = 0;
}
