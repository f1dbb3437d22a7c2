#include "server/http/worker.h"

#include "cache/clock.h"
#include "server/http/request.h"
#include "server/log/log.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Forward secrecy and AEAD only. The caller's order decides among them. If ours did, a caller that had sent a
 * key for another group would have to start again, and kube-apiserver would at every connection. */
static const char tls_priorities[] = "NONE:+VERS-TLS1.3:+VERS-TLS1.2"
                                     ":+AES-128-GCM:+AES-256-GCM:+CHACHA20-POLY1305:+AEAD"
                                     ":+ECDHE-ECDSA:+ECDHE-RSA:+GROUP-EC-ALL"
                                     ":+SIGN-ALL:-SIGN-RSA-SHA1:-SIGN-ECDSA-SHA1"
                                     ":+COMP-NULL";

/* libmicrohttpd 0.9.75 to 1.0 reads into half of this. That half holds the largest head, of 8 KiB, and 1 KiB
 * more for the body to pass through. */
#define CONNECTION_MEMORY (18 * KIB)

enum {
    TICK_MS = 250,
    ACCEPT_RETRY_MS = 2, /* long enough for a dropped connection's worker to close it */
    ACCEPTS_AT_ONCE = 8,
    RUNS_AT_ONCE = 4,
    LATE_RUN_MS = 4, /* for each chunked upload, since each may add to the cost of a run */
};

static void log_http_error(const char *message)
{
    log_client_event("http-error", message, NULL, NULL);
}

/* The libmicrohttpd daemon */

static void daemon_on_log(void *context, const char *format, va_list arguments)
{
    (void)context, (void)arguments;
    /* libmicrohttpd 0.9.75 to 1.0 calls every failed handshake a "message out of context", which misleads.
     * Its logger is given no code and no connection, so only the text tells that message from the others. */
    struct span text = span_of(format);
    if (span_take_prefix(&text, "Error: received handshake message")) {
        log_http_error("a TLS handshake failed: the caller hung up, distrusts our certificate, or does not "
                       "speak TLS 1.2 or later");
        return;
    }
    /* The arguments can quote a request, so only the fixed words before the first of them are logged. */
    char message[256];
    (void)snprintf(message, sizeof message, "%.*s", (int)strcspn(format, "%(`'\n"), format);
    log_http_error(message);
}

/* Decoding a whole path would let %2F and %00 change its meaning, so the service decodes each segment. */
static size_t daemon_leave_escaped(void *context, struct MHD_Connection *mhd,
                                   char *text) // NOLINT(readability-non-const-parameter)
{
    (void)context, (void)mhd;
    return strlen(text);
}

/* libmicrohttpd 0.9.75 to 1.0 won't start without a certificate or this callback. It is never used, because
 * each connection is given the serving pair that is current when it opens. */
static int daemon_no_certificate(void)
{
    return -1;
}

static struct MHD_Daemon *daemon_start(struct connection_set *connections, bool use_tls)
{
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
                     MHD_USE_SUPPRESS_DATE_NO_CLOCK;
    struct MHD_OptionItem tls_options[3] = {{MHD_OPTION_END, 0, NULL}};
    if (use_tls) {
        flags |= MHD_USE_TLS;
        tls_options[0] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)tls_priorities};
        tls_options[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_CERT_CALLBACK, 0,
                                                 __extension__(void *) daemon_no_certificate};
    }
    // clang-format off
    return MHD_start_daemon(flags, 0, NULL, NULL, request_on_progress, NULL,
        MHD_OPTION_EXTERNAL_LOGGER, daemon_on_log, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, connection_on_open_or_close, connections,
        MHD_OPTION_URI_LOG_CALLBACK, request_on_first_line, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, request_on_end, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, daemon_leave_escaped, NULL,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX, /* the connection table sets the limits */
        MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, tls_options,
        MHD_OPTION_END);
    // clang-format on
}

static bool daemon_has_work(struct MHD_Daemon *daemon)
{
    MHD_UNSIGNED_LONG_LONG timeout;
    if (MHD_get_timeout(daemon, &timeout) != MHD_YES)
        return false;
    return timeout == 0;
}

/* Running the daemon */

static void worker_on_next_run(uv_idle_t *idle);
static void worker_on_late_run(uv_timer_t *timer);

static void worker_schedule_run(void *context)
{
    struct worker *worker = context;
    (void)uv_idle_start(&worker->next_run, worker_on_next_run);
}

static void worker_run_daemon(struct worker *worker)
{
    uint64_t steps_before = worker->connections.request_steps;
    for (unsigned i = 0; i < RUNS_AT_ONCE; i++) {
        (void)MHD_run(worker->daemon);
        bool run_again = connection_set_after_run(&worker->connections);
        if (!run_again && !daemon_has_work(worker->daemon)) {
            (void)uv_idle_stop(&worker->next_run);
            return;
        }
    }
    /* Where a chunk's size line fills its buffer, libmicrohttpd before 1.0 claims to have work until that
     * request's deadline, and does none. So runs that bring no request forward are spaced out. A socket that
     * becomes ready still starts one at once. */
    if (worker->connections.chunked_uploads > 0 && worker->connections.request_steps == steps_before) {
        (void)uv_idle_stop(&worker->next_run);
        uint64_t delay_ms = LATE_RUN_MS * worker->connections.chunked_uploads;
        (void)uv_timer_start(&worker->late_run, worker_on_late_run, MIN(delay_ms, TICK_MS), 0);
        return;
    }
    /* The rest waits until the loop has seen to new connections, timers and commands. */
    worker_schedule_run(worker);
}

static void worker_on_next_run(uv_idle_t *idle)
{
    worker_run_daemon(idle->data);
}

static void worker_on_late_run(uv_timer_t *timer)
{
    worker_run_daemon(timer->data);
}

static void worker_on_daemon_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    worker_run_daemon(poll->data);
}

/* Accepting connections */

static void worker_on_tick(uv_timer_t *timer);

/* The listening socket stays readable, so polling it now would spin. The next tick starts that again. */
static void worker_pause_accepting(struct worker *worker)
{
    log_http_error("can't accept a connection: out of file descriptors or memory");
    (void)uv_poll_stop(&worker->accept_poll);
    if (connection_table_free_descriptor(&worker->port->connections, clock_monotonic()))
        (void)uv_timer_start(&worker->tick, worker_on_tick, ACCEPT_RETRY_MS, TICK_MS);
}

static void worker_accept(struct worker *worker, unsigned most)
{
    for (unsigned i = 0; i < most; i++) {
        union address peer;
        socklen_t size = sizeof peer;
        int socket = accept4(worker->port->socket, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
                worker_pause_accepting(worker);
            return;
        }
        /* On failure this closes the socket, and says why through daemon_on_log. */
        (void)MHD_add_connection(worker->daemon, socket, &peer.any, size);
        worker_schedule_run(worker);
    }
}

static void worker_on_acceptable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    worker_accept(poll->data, ACCEPTS_AT_ONCE);
}

static void worker_on_tick(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    connection_set_tick(&worker->connections);
    deferrals_resume_due(&worker->deferrals);
    if (worker->enforces_deadlines)
        connection_table_enforce_deadlines(&worker->port->connections, clock_monotonic());
    if (worker->accepting && !uv_is_active((uv_handle_t *)&worker->accept_poll))
        (void)uv_poll_start(&worker->accept_poll, UV_READABLE, worker_on_acceptable);
}

/* Starting and stopping */

static void worker_close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* Closes all that has been opened, so that the loop ends. */
static void worker_close(struct worker *worker)
{
    worker->accepting = false;
    /* libuv must let go of the daemon's descriptor before the daemon closes it. */
    if (worker->daemon_poll.data)
        uv_close((uv_handle_t *)&worker->daemon_poll, NULL);
    deferrals_resume_due(&worker->deferrals);
    connection_set_prepare_stop(&worker->connections);
    if (worker->daemon)
        MHD_stop_daemon(worker->daemon);
    uv_walk(&worker->loop, worker_close_handle, NULL);
}

static void worker_on_wakeup(uv_async_t *wakeup)
{
    struct worker *worker = wakeup->data;
    worker_schedule_run(worker);
    enum worker_command command = atomic_exchange(&worker->command, WORKER_CONTINUE);
    switch (command) {
    case WORKER_CONTINUE:
        break;
    case WORKER_STOP_ACCEPTING:
        /* Callers whose connections the kernel has already completed are still served. */
        worker_accept(worker, SOMAXCONN);
        worker->accepting = false;
        (void)uv_poll_stop(&worker->accept_poll);
        uv_sem_post(&worker->stopped_accepting);
        break;
    case WORKER_STOP:
        worker_close(worker);
        break;
    }
}

static void *worker_thread(void *context)
{
    struct worker *worker = context;
    (void)uv_run(&worker->loop, UV_RUN_DEFAULT);
    return NULL;
}

static bool worker_start_handles(struct worker *worker)
{
    uv_loop_t *loop = &worker->loop;
    (void)uv_idle_init(loop, &worker->next_run);
    worker->next_run.data = worker;
    (void)uv_timer_init(loop, &worker->late_run);
    worker->late_run.data = worker;
    (void)uv_timer_init(loop, &worker->tick);
    worker->tick.data = worker;

    if (uv_async_init(loop, &worker->wakeup, worker_on_wakeup) != 0)
        return false;
    worker->wakeup.data = worker;

    if (!deferrals_start(&worker->deferrals, loop))
        return false;

    if (uv_poll_init_socket(loop, &worker->accept_poll, worker->port->socket) != 0)
        return false;
    worker->accept_poll.data = worker;

    const union MHD_DaemonInfo *info = MHD_get_daemon_info(worker->daemon, MHD_DAEMON_INFO_EPOLL_FD);
    if (!info)
        return false;
    if (uv_poll_init(loop, &worker->daemon_poll, info->epoll_fd) != 0)
        return false;
    worker->daemon_poll.data = worker;
    if (uv_poll_start(&worker->daemon_poll, UV_READABLE, worker_on_daemon_ready) != 0)
        return false;

    /* The first tick comes at once, and starts accepting. */
    return uv_timer_start(&worker->tick, worker_on_tick, 0, TICK_MS) == 0;
}

static void worker_destroy(struct worker *worker)
{
    (void)uv_loop_close(&worker->loop);
    uv_sem_destroy(&worker->stopped_accepting);
}

bool worker_start(struct worker *worker, struct port *port, bool enforces_deadlines)
{
    *worker = (struct worker){.port = port,
                              .enforces_deadlines = enforces_deadlines,
                              .accepting = true,
                              .connections = {.port = port,
                                              .loop = &worker->loop,
                                              .wakeup = &worker->wakeup,
                                              .schedule_run = worker_schedule_run,
                                              .worker = worker,
                                              .deferrals = &worker->deferrals}};
    if (uv_sem_init(&worker->stopped_accepting, 0) != 0)
        return false;
    if (uv_loop_init(&worker->loop) != 0) {
        uv_sem_destroy(&worker->stopped_accepting);
        return false;
    }
    worker->daemon = daemon_start(&worker->connections, port->options.tls != NULL);
    if (!worker->daemon)
        goto fail;
    if (!worker_start_handles(worker))
        goto fail;
    if (pthread_create(&worker->thread, NULL, worker_thread, worker) != 0)
        goto fail;
    return true;

fail:
    worker_close(worker);
    (void)uv_run(&worker->loop, UV_RUN_DEFAULT);
    worker_destroy(worker);
    return false;
}

static void worker_send(struct worker *worker, enum worker_command command)
{
    worker->command = command;
    (void)uv_async_send(&worker->wakeup);
}

void worker_stop_accepting(struct worker *worker)
{
    worker_send(worker, WORKER_STOP_ACCEPTING);
    uv_sem_wait(&worker->stopped_accepting);
}

void worker_stop(struct worker *worker)
{
    worker_send(worker, WORKER_STOP);
    pthread_join(worker->thread, NULL);
    worker_destroy(worker);
}
