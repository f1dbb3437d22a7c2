#include "server/http/worker.h"

#include "cache/clock.h"
#include "server/http/connection.h"
#include "server/log/log.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Forward secrecy and AEAD only. */
#define TLS_PRIORITIES                                                                                       \
    "NONE:+VERS-TLS1.3:+VERS-TLS1.2:+AES-128-GCM:+AES-256-GCM:+CHACHA20-POLY1305:+AEAD:+ECDHE-ECDSA:+ECDHE-" \
    "RSA:"                                                                                                   \
    "+GROUP-EC-ALL:+SIGN-ALL:-SIGN-RSA-SHA1:-SIGN-ECDSA-SHA1:+COMP-NULL:%SERVER_PRECEDENCE"
/* Half is for reading, and what the largest head leaves of that is all that its body has to pass through. */
#define CONNECTION_MEMORY (18 * KIB)

enum {
    TICK_MS = 250,
    ROOM_MADE_MS = 2, /* for a dropped connection's worker to close it */
    ACCEPTS_AT_ONCE = 8,
    RUNS_AT_ONCE = 4,
};

enum order {
    ORDER_NONE,
    ORDER_QUIESCE,
    ORDER_STOP,
};

static void report(const char *message)
{
    static struct log_throttle throttle;
    if (log_throttle_allows(&throttle))
        log_event(LOG_ERROR, "http-error", message, NULL, 0);
}

/* Its format alone: the arguments can quote a request. */
static void on_daemon_message(void *context, const char *format, va_list arguments)
{
    (void)context, (void)arguments;
    struct span text = span_of(format);
    if (span_take_prefix(&text, "Error: received handshake message")) {
        report("a TLS handshake failed: the caller hung up, distrusts our certificate, or does not speak TLS "
               "1.2 or later");
        return;
    }
    char message[256];
    (void)snprintf(message, sizeof message, "%.*s", (int)strcspn(format, "%(`'\n"), format);
    report(message);
}

static void on_more_to_do(uv_idle_t *idle);

static void run_daemon(struct worker *worker)
{
    MHD_UNSIGNED_LONG_LONG timeout;
    bool more = true;
    for (unsigned i = 0; i < RUNS_AT_ONCE && more; i++) {
        (void)MHD_run(worker->daemon);
        connections_settle(worker);
        more = MHD_get_timeout(worker->daemon, &timeout) == MHD_YES && timeout == 0;
    }
    if (more)
        worker_nudge(worker);
    else
        (void)uv_idle_stop(&worker->more_to_do);
}

static void on_more_to_do(uv_idle_t *idle)
{
    run_daemon(idle->data);
}

void worker_nudge(struct worker *worker)
{
    (void)uv_idle_start(&worker->more_to_do, on_more_to_do);
}

static void on_daemon_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    run_daemon(poll->data);
}

static void on_tick(uv_timer_t *timer);

static bool accept_one(struct worker *worker)
{
    union address peer;
    socklen_t size = sizeof peer;
    int socket = accept4(worker->listener->socket, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
        /* On failure it closes the socket, and says why through on_daemon_message. */
        (void)MHD_add_connection(worker->daemon, socket, &peer.any, size);
        worker_nudge(worker);
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        report("can't accept a connection: out of file descriptors or memory");
        (void)uv_poll_stop(&worker->newcomer_ready); /* until the next tick */
        if (roster_make_room(&worker->listener->roster, clock_monotonic()))
            (void)uv_timer_start(&worker->tick, on_tick, ROOM_MADE_MS, TICK_MS);
    }
    return socket >= 0;
}

static void on_newcomer(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    for (unsigned i = 0; i < ACCEPTS_AT_ONCE && accept_one(poll->data); i++) {
    }
}

static void on_tick(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    connections_tick(worker);
    if (worker == worker->listener->workers)
        roster_enforce_deadlines(&worker->listener->roster, clock_monotonic());
    if (worker->accepting && !uv_is_active((uv_handle_t *)&worker->newcomer_ready))
        (void)uv_poll_start(&worker->newcomer_ready, UV_READABLE, on_newcomer);
}

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void shut_down(struct worker *worker)
{
    worker->accepting = false;
    if (worker->daemon_ready.data)
        uv_close((uv_handle_t *)&worker->daemon_ready, NULL);
    connections_let_go(worker);
    if (worker->daemon)
        MHD_stop_daemon(worker->daemon);
    uv_walk(&worker->loop, close_handle, NULL);
}

static void on_signal(uv_async_t *signal)
{
    struct worker *worker = signal->data;
    int order = atomic_exchange(&worker->order, ORDER_NONE);
    worker_nudge(worker); /* for an errand that is done */
    if (order == ORDER_STOP) {
        shut_down(worker);
    } else if (order == ORDER_QUIESCE) {
        /* Those that have connected already are served. */
        for (unsigned i = 0; i < SOMAXCONN && accept_one(worker); i++) {
        }
        worker->accepting = false;
        (void)uv_poll_stop(&worker->newcomer_ready);
        uv_sem_post(&worker->quiesced);
    }
}

static void *run(void *context)
{
    struct worker *worker = context;
    (void)uv_run(&worker->loop, UV_RUN_DEFAULT);
    return NULL;
}

/* The path is decoded segment by segment instead, or %2F and %00 could change its meaning. */
static size_t leave_escaped(void *context, struct MHD_Connection *mhd,
                            char *text) // NOLINT(readability-non-const-parameter)
{
    (void)context, (void)mhd;
    return strlen(text);
}

/* libmicrohttpd wants one to start; each connection is given the serving pair of its moment instead. */
static int no_certificate(void)
{
    return -1;
}

static struct MHD_Daemon *start_daemon(struct worker *worker)
{
    bool tls = worker->listener->options.tls != NULL;
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
                     MHD_USE_SUPPRESS_DATE_NO_CLOCK | (tls ? MHD_USE_TLS : 0);
    return MHD_start_daemon(
        flags, 0, NULL, NULL, request_handle, worker, MHD_OPTION_EXTERNAL_LOGGER, on_daemon_message, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, connection_notify, worker, MHD_OPTION_URI_LOG_CALLBACK, request_begin,
        NULL, MHD_OPTION_NOTIFY_COMPLETED, request_end, NULL, MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped,
        NULL, MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)INT_MAX, MHD_OPTION_STRICT_FOR_CLIENT, 1, MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, TLS_PRIORITIES, MHD_OPTION_HTTPS_CERT_CALLBACK,
        no_certificate, MHD_OPTION_END);
}

static bool start_handles(struct worker *worker)
{
    uv_loop_t *loop = &worker->loop;
    (void)uv_idle_init(loop, &worker->more_to_do);
    (void)uv_timer_init(loop, &worker->tick);
    worker->more_to_do.data = worker->tick.data = worker->signal.data = worker->newcomer_ready.data = worker;
    const union MHD_DaemonInfo *info = MHD_get_daemon_info(worker->daemon, MHD_DAEMON_INFO_EPOLL_FD);
    if (!info || uv_poll_init(loop, &worker->daemon_ready, info->epoll_fd) != 0)
        return false;
    worker->daemon_ready.data = worker;
    return uv_async_init(loop, &worker->signal, on_signal) == 0 &&
           uv_poll_init_socket(loop, &worker->newcomer_ready, worker->listener->socket) == 0 &&
           uv_poll_start(&worker->daemon_ready, UV_READABLE, on_daemon_ready) == 0 &&
           uv_timer_start(&worker->tick, on_tick, 0, TICK_MS) == 0;
}

static void destroy(struct worker *worker)
{
    (void)uv_loop_close(&worker->loop);
    uv_sem_destroy(&worker->quiesced);
}

bool worker_start(struct worker *worker, struct listener *listener)
{
    *worker = (struct worker){.listener = listener, .accepting = true};
    if (uv_sem_init(&worker->quiesced, 0) != 0 || uv_loop_init(&worker->loop) != 0)
        return false;
    worker->daemon = start_daemon(worker);
    if (worker->daemon && start_handles(worker) && pthread_create(&worker->thread, NULL, run, worker) == 0)
        return true;
    shut_down(worker);
    run(worker);
    destroy(worker);
    return false;
}

static void give_order(struct worker *worker, enum order order)
{
    worker->order = (int)order;
    (void)uv_async_send(&worker->signal);
}

void worker_quiesce(struct worker *worker)
{
    give_order(worker, ORDER_QUIESCE);
    uv_sem_wait(&worker->quiesced);
}

void worker_stop(struct worker *worker)
{
    give_order(worker, ORDER_STOP);
    pthread_join(worker->thread, NULL);
    destroy(worker);
}
