#include "cache/kube/channel.h"

#include "cache/kube/feed.h"

#include <stdlib.h>

enum {
    RECEIVE_BUFFER = 1024 /* each open watch keeps one */
};

struct channel {
    struct transfer transfer; /* first, so that one is the other */
    struct transfers *transfers;
    CURLSH *pool;
    const struct channel_reader *reader;
    void *context;
    struct problem
        *fault; /* why a callback ended the transfer; made only then, as a fleet has many channels */
    bool stopped;
    bool accepted;
    bool same_connection;
    char curl_error[CURL_ERROR_SIZE];
};

static void stop(struct channel *channel, const struct problem *why)
{
    if (channel->stopped)
        return;
    channel->stopped = true;
    channel->fault = malloc(sizeof *why);
    if (channel->fault)
        *channel->fault = *why;
}

static bool may_connect(struct channel *channel)
{
    struct problem problem;
    if (channel->same_connection) {
        problem_set(&problem, "the connection to the API server was lost");
        stop(channel, &problem);
    }
    return !channel->same_connection;
}

static int on_resolve(void *resolver, void *reserved, void *channel)
{
    (void)resolver, (void)reserved;
    return !may_connect(channel);
}

static int on_new_socket(void *channel, curl_socket_t socket, curlsocktype purpose)
{
    (void)socket, (void)purpose;
    return may_connect(channel) ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

static size_t on_header(const char *data, size_t size, size_t count, void *context)
{
    struct channel *channel = context;
    struct span line = span_trim((struct span){data, size * count});
    long status = 0;
    (void)curl_easy_getinfo(channel->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    if (line.size > 0 || status < 200 || channel->accepted)
        return size * count;
    if (status != 200) {
        struct problem problem;
        feed_refusal(status, &problem);
        stop(channel, &problem);
        return CURL_WRITEFUNC_ERROR;
    }
    channel->accepted = true;
    channel->reader->accepted(channel->context);
    return size * count;
}

static size_t on_body(const char *data, size_t size, size_t count, void *context)
{
    struct channel *channel = context;
    struct problem problem;
    if (channel->accepted &&
        channel->reader->received(channel->context, (struct span){data, size * count}, &problem))
        return size * count;
    if (channel->accepted)
        stop(channel, &problem);
    return CURL_WRITEFUNC_ERROR;
}

static void on_done(struct transfer *transfer, CURLcode result)
{
    struct channel *channel = (struct channel *)transfer;
    struct problem fault;
    if (channel->fault)
        fault = *channel->fault;
    else if (channel->stopped)
        problem_no_memory(&fault);
    else if (result != CURLE_OK)
        problem_set(&fault, "%s", channel->curl_error[0] ? channel->curl_error : curl_easy_strerror(result));
    else if (!channel->accepted)
        problem_set(&fault, "the reply was cut short");
    free(channel->fault);
    channel->fault = NULL;
    channel->reader->ended(channel->context,
                           result == CURLE_OK && channel->accepted && !channel->stopped ? NULL : &fault);
}

static bool set_callbacks(struct channel *channel, CURL *easy)
{
    return !curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_resolve) &&
           !curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, channel) &&
           !curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_new_socket) &&
           !curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, channel) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERDATA, channel) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEDATA, channel) &&
           !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, channel->curl_error);
}

struct channel *channel_open(struct transfers *transfers, const struct endpoint *endpoint,
                             const struct channel_reader *reader, void *context)
{
    struct channel *channel = malloc(sizeof *channel);
    if (!channel)
        return NULL;
    *channel = (struct channel){.transfer = {.easy = curl_easy_init(), .done = on_done},
                                .transfers = transfers,
                                .pool = curl_share_init(),
                                .reader = reader,
                                .context = context};
    CURL *easy = channel->transfer.easy;
    if (easy && channel->pool && !curl_share_setopt(channel->pool, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) &&
        !curl_easy_setopt(easy, CURLOPT_SHARE, channel->pool) &&
        !curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER) &&
        !curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)(16 * KIB)) &&
        !curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 1L) && endpoint_configure(endpoint, easy) &&
        set_callbacks(channel, easy))
        return channel;
    channel_close(channel);
    return NULL;
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    transfer_cancel(channel->transfers, &channel->transfer);
    curl_easy_cleanup(channel->transfer.easy);
    (void)curl_share_cleanup(channel->pool);
    free(channel->fault);
    free(channel);
}

bool channel_get(struct channel *channel, const char *url, int64_t timeout, bool same_connection)
{
    channel->stopped = channel->accepted = false;
    channel->same_connection = same_connection;
    /* libcurl would wake for the connect timeout even where it has no need to connect. */
    return !curl_easy_setopt(channel->transfer.easy, CURLOPT_CONNECTTIMEOUT_MS,
                             same_connection ? 0L : ENDPOINT_CONNECT_TIMEOUT_MS) &&
           !curl_easy_setopt(channel->transfer.easy, CURLOPT_URL, url) &&
           !curl_easy_setopt(channel->transfer.easy, CURLOPT_TIMEOUT_MS, (long)(timeout / MILLISECOND)) &&
           transfer_start(channel->transfers, &channel->transfer);
}

int64_t channel_retry_after(const struct channel *channel)
{
    enum {
        LONGEST_SECONDS = 60
    };
    curl_off_t seconds = 0;
    (void)curl_easy_getinfo(channel->transfer.easy, CURLINFO_RETRY_AFTER, &seconds);
    return (seconds < 0 ? 0 : seconds > LONGEST_SECONDS ? LONGEST_SECONDS : seconds) * SECOND;
}

bool channel_is_connected(const struct channel *channel)
{
    return channel->transfer.left_open;
}
