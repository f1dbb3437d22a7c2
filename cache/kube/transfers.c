#include "cache/kube/transfers.h"

#include <stdlib.h>
#include <utlist.h>

struct polled_socket {
    uv_poll_t poll;
    struct transfers *transfers;
    curl_socket_t socket;
};

static void transfer_dequeue(struct transfers *transfers, struct transfer *transfer)
{
    if (!transfer->queued)
        return;
    DL_DELETE2(transfers->queue, transfer, queue_prev, queue_next);
    transfer->queued = false;
}

static void transfer_end(struct transfers *transfers, struct transfer *transfer, CURLcode result);

/* Each queued transfer gets one call. One that asks again waits until the loop has looked at its sockets. */
static void transfers_dispatch(uv_idle_t *dispatch)
{
    struct transfers *transfers = dispatch->data;
    const struct transfer *counted;
    size_t count;
    DL_COUNT2(transfers->queue, counted, count, queue_next);
    for (size_t i = 0; i < count && transfers->queue; i++) {
        struct transfer *transfer = transfers->queue;
        transfer_dequeue(transfers, transfer);
        if (transfer->unpolled && transfer->running) {
            /* This queues it again, so its owner hears on the next turn. */
            transfer_end(transfers, transfer, CURLE_OUT_OF_MEMORY);
            return;
        }
        transfer->on_progress(transfer->context);
        memory_budget_check_if_due(transfers->memory);
    }
    if (!transfers->queue)
        (void)uv_idle_stop(dispatch);
}

void transfer_notify(struct transfers *transfers, struct transfer *transfer)
{
    if (transfer->queued)
        return;
    DL_APPEND2(transfers->queue, transfer, queue_prev, queue_next);
    transfer->queued = true;
    (void)uv_idle_start(&transfers->dispatch, transfers_dispatch);
}

static void transfer_detach(struct transfers *transfers, struct transfer *transfer)
{
    if (!transfer->running)
        return;
    (void)curl_multi_remove_handle(transfers->multi, transfer->easy);
    DL_DELETE(transfers->running, transfer);
    transfer->running = false;
}

static void transfer_end(struct transfers *transfers, struct transfer *transfer, CURLcode result)
{
    curl_socket_t kept = CURL_SOCKET_BAD;
    if (result == CURLE_OK)
        (void)curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &kept);
    transfer->connection_open = kept != CURL_SOCKET_BAD;
    transfer->result = result;
    transfer_detach(transfers, transfer);
    transfer_notify(transfers, transfer);
}

static void multi_close(struct transfers *transfers)
{
    (void)curl_multi_cleanup(transfers->multi);
    transfers->multi = NULL;
    (void)uv_timer_stop(&transfers->timer);
}

/* libcurl documents that after an error here, which is a lack of memory, the state of every transfer is
 * uncertain. So they all fail, and the next to start makes a new multi handle. */
static void multi_fail_all(struct transfers *transfers)
{
    while (transfers->running)
        transfer_end(transfers, transfers->running, CURLE_OUT_OF_MEMORY);
    multi_close(transfers);
}

static void multi_act(struct transfers *transfers, curl_socket_t socket, int events)
{
    int count;
    if (curl_multi_socket_action(transfers->multi, socket, events, &count) != CURLM_OK) {
        multi_fail_all(transfers);
        return;
    }
    for (;;) {
        const CURLMsg *message = curl_multi_info_read(transfers->multi, &count);
        if (!message)
            return;
        char *transfer = NULL;
        (void)curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer_end(transfers, (struct transfer *)transfer, message->data.result);
    }
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    const struct polled_socket *polled = poll->data;
    /* On an error, let libcurl find out what it was by trying the socket. */
    if (status < 0)
        events = UV_READABLE | UV_WRITABLE;
    int curl_events = 0;
    if (events & UV_READABLE)
        curl_events |= CURL_CSELECT_IN;
    if (events & UV_WRITABLE)
        curl_events |= CURL_CSELECT_OUT;
    multi_act(polled->transfers, polled->socket, curl_events);
}

static void on_curl_timeout(uv_timer_t *timer)
{
    multi_act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void polled_socket_free(uv_handle_t *poll)
{
    free(poll->data);
}

static struct polled_socket *polled_socket_create(struct transfers *transfers, curl_socket_t socket)
{
    struct polled_socket *polled = malloc(sizeof *polled);
    if (!polled)
        return NULL;
    if (uv_poll_init_socket(transfers->timer.loop, &polled->poll, socket) != 0) {
        free(polled);
        return NULL;
    }
    polled->poll.data = polled;
    polled->transfers = transfers;
    polled->socket = socket;
    (void)curl_multi_assign(transfers->multi, socket, polled);
    return polled;
}

/* libcurl may not be called from its own callback, so the transfer is ended when it is next dispatched. */
static void transfer_mark_unpolled(struct transfers *transfers, CURL *easy)
{
    char *private = NULL;
    (void)curl_easy_getinfo(easy, CURLINFO_PRIVATE, &private);
    struct transfer *transfer = (struct transfer *)private;
    /* libcurl has handles of its own, for connections that it is closing. */
    if (!transfer)
        return;
    transfer->unpolled = true;
    transfer_notify(transfers, transfer);
}

/* It never reports a failure, which would end every cluster's transfer. A socket that could not be polled
 * fails only its own. */
static int on_socket_change(CURL *easy, curl_socket_t socket, int wanted, void *transfers, void *assigned)
{
    struct polled_socket *polled = assigned;
    if (wanted == CURL_POLL_REMOVE) {
        if (polled)
            uv_close((uv_handle_t *)&polled->poll, polled_socket_free);
        return 0;
    }
    if (!polled)
        polled = polled_socket_create(transfers, socket);
    if (!polled) {
        transfer_mark_unpolled(transfers, easy);
        return 0;
    }
    int events = 0;
    if (wanted & CURL_POLL_IN)
        events |= UV_READABLE;
    if (wanted & CURL_POLL_OUT)
        events |= UV_WRITABLE;
    (void)uv_poll_start(&polled->poll, events, on_socket_ready);
    return 0;
}

static int on_timeout_change(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct transfers *transfers = context;
    if (milliseconds < 0) {
        (void)uv_timer_stop(&transfers->timer);
        return 0;
    }
    /* libuv rounds its clock down, so without this it could wake libcurl just before the timeout is due. */
    if (milliseconds > 0)
        milliseconds++;
    (void)uv_timer_start(&transfers->timer, on_curl_timeout, (uint64_t)milliseconds, 0);
    return 0;
}

static bool multi_open(struct transfers *transfers)
{
    if (transfers->multi)
        return true;
    transfers->multi = curl_multi_init();
    if (!transfers->multi)
        return false;
    /* These only store a pointer, and can't fail on a valid handle. */
    (void)curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETFUNCTION, on_socket_change);
    (void)curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETDATA, transfers);
    (void)curl_multi_setopt(transfers->multi, CURLMOPT_TIMERFUNCTION, on_timeout_change);
    (void)curl_multi_setopt(transfers->multi, CURLMOPT_TIMERDATA, transfers);
    return true;
}

bool transfers_start(struct transfers *transfers, uv_loop_t *loop, struct memory_budget *memory)
{
    *transfers = (struct transfers){.memory = memory};
    (void)uv_timer_init(loop, &transfers->timer);
    (void)uv_idle_init(loop, &transfers->dispatch);
    transfers->timer.data = transfers;
    transfers->dispatch.data = transfers;
    return multi_open(transfers);
}

void transfers_stop(struct transfers *transfers)
{
    multi_close(transfers);
    uv_close((uv_handle_t *)&transfers->timer, NULL);
    uv_close((uv_handle_t *)&transfers->dispatch, NULL);
}

bool transfer_start(struct transfers *transfers, struct transfer *transfer)
{
    if (!multi_open(transfers))
        return false;
    if (curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer) != CURLE_OK)
        return false;
    if (curl_multi_add_handle(transfers->multi, transfer->easy) != CURLM_OK)
        return false;
    transfer_dequeue(transfers, transfer);
    DL_APPEND(transfers->running, transfer);
    transfer->running = true;
    transfer->unpolled = false;
    return true;
}

void transfer_cancel(struct transfers *transfers, struct transfer *transfer)
{
    transfer_detach(transfers, transfer);
    transfer_dequeue(transfers, transfer);
}
