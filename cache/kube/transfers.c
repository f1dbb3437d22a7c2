#include "cache/kube/transfers.h"

#include <stdlib.h>
#include <utlist.h>

struct watched_socket {
    uv_poll_t poll;
    struct transfers *transfers;
    curl_socket_t socket;
};

static void close_multi(struct transfers *transfers)
{
    (void)curl_multi_cleanup(transfers->multi);
    transfers->multi = NULL;
    (void)uv_timer_stop(&transfers->timer);
}

/* An error, which is a lack of memory, spoils the multi handle: a transfer could hang for good, or libcurl
 * crash. So every transfer fails, and the next to start makes a new handle. */
static void fail_all(struct transfers *transfers)
{
    struct transfer *failed = NULL;
    struct transfer *transfer;
    struct transfer *next;
    while ((transfer = transfers->running)) {
        transfer_cancel(transfers, transfer);
        LL_PREPEND(failed, transfer);
    }
    close_multi(transfers);
    LL_FOREACH_SAFE(failed, transfer, next)
        transfer->done(transfer, CURLE_OUT_OF_MEMORY);
}

static void act(struct transfers *transfers, curl_socket_t socket, int events)
{
    int count;
    if (curl_multi_socket_action(transfers->multi, socket, events, &count) != CURLM_OK)
        fail_all(transfers);
    for (const CURLMsg *message; (message = curl_multi_info_read(transfers->multi, &count));) {
        char *owner = NULL;
        CURLcode result = message->data.result;
        (void)curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct transfer *transfer = (struct transfer *)owner;
        curl_socket_t kept = CURL_SOCKET_BAD;
        (void)curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &kept);
        transfer->left_open = kept != CURL_SOCKET_BAD;
        transfer_cancel(transfers, transfer);
        transfer->done(transfer, result);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    const struct watched_socket *watched = poll->data;
    /* On an error, let libcurl find out what it was by trying the socket. */
    if (status < 0)
        events = UV_READABLE | UV_WRITABLE;
    act(watched->transfers, watched->socket,
        (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(uv_timer_t *timer)
{
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void free_watched(uv_handle_t *poll)
{
    free(poll->data);
}

static struct watched_socket *watch_socket(struct transfers *transfers, curl_socket_t socket)
{
    struct watched_socket *watched = malloc(sizeof *watched);
    if (!watched || uv_poll_init_socket(transfers->timer.loop, &watched->poll, socket) != 0) {
        free(watched);
        return NULL;
    }
    watched->poll.data = watched;
    watched->transfers = transfers;
    watched->socket = socket;
    (void)curl_multi_assign(transfers->multi, socket, watched);
    return watched;
}

/* Never reports failure, which would end every cluster's transfer. One left unwatched fails at its timeout.
 */
static int on_socket_change(CURL *easy, curl_socket_t socket, int wanted, void *transfers, void *assigned)
{
    (void)easy;
    struct watched_socket *watched = assigned;
    if (wanted == CURL_POLL_REMOVE) {
        if (watched)
            uv_close((uv_handle_t *)&watched->poll, free_watched);
    } else if (watched || (watched = watch_socket(transfers, socket))) {
        (void)uv_poll_start(
            &watched->poll,
            (wanted & CURL_POLL_IN ? UV_READABLE : 0) | (wanted & CURL_POLL_OUT ? UV_WRITABLE : 0), on_ready);
    }
    return 0;
}

static int on_timeout_change(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct transfers *transfers = context;
    if (milliseconds < 0)
        (void)uv_timer_stop(&transfers->timer);
    else
        (void)uv_timer_start(&transfers->timer, on_timer, (uint64_t)milliseconds + (milliseconds > 0), 0);
    return 0;
}

static bool open_multi(struct transfers *transfers)
{
    CURLM *multi = transfers->multi = curl_multi_init();
    return multi && !curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket_change) &&
           !curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, transfers) &&
           !curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timeout_change) &&
           !curl_multi_setopt(multi, CURLMOPT_TIMERDATA, transfers);
}

bool transfers_start(struct transfers *transfers, uv_loop_t *loop)
{
    *transfers = (struct transfers){0};
    (void)uv_timer_init(loop, &transfers->timer);
    transfers->timer.data = transfers;
    return open_multi(transfers);
}

void transfers_stop(struct transfers *transfers)
{
    close_multi(transfers);
    uv_close((uv_handle_t *)&transfers->timer, NULL);
}

bool transfer_start(struct transfers *transfers, struct transfer *transfer)
{
    transfer->running = (transfers->multi || open_multi(transfers)) &&
                        curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer) == CURLE_OK &&
                        curl_multi_add_handle(transfers->multi, transfer->easy) == CURLM_OK;
    if (transfer->running)
        DL_APPEND(transfers->running, transfer);
    return transfer->running;
}

void transfer_cancel(struct transfers *transfers, struct transfer *transfer)
{
    if (!transfer->running)
        return;
    (void)curl_multi_remove_handle(transfers->multi, transfer->easy);
    DL_DELETE(transfers->running, transfer);
    transfer->running = false;
}
