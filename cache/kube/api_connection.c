#include "cache/kube/api_connection.h"

#include <stdlib.h>

/* Each open watch keeps both of libcurl's buffers, so they are as small as libcurl allows. */
#define RECEIVE_BUFFER_SIZE 1024L
#define SEND_BUFFER_SIZE 16384L
#define URL_LIMIT (128 * KIB)
#define KEEPALIVE_IDLE_SECONDS 5L
#define KEEPALIVE_INTERVAL_SECONDS 2L
#define BYTES_PER_TURN (64 * KIB)
#define READS_PER_TURN 8
#define DISCARDED_BYTES_LIMIT (256 * KIB)
#define LONGEST_RETRY_AFTER_SECONDS 60

struct api_connection {
    struct transfer transfer;
    struct transfers *transfers;
    const struct endpoint *endpoint;
    CURLSH *pool;
    bool counted; /* against the limit on connections, from its first request */
    bool connected;
    char curl_error[CURL_ERROR_SIZE];

    /* The request under way, or the last one. */
    struct curl_slist headers;
    struct buffer *body;
    bool same_connection;
    bool reads_not_found;
    bool paused;
    long status;
    size_t bytes_this_turn;
    unsigned reads_this_turn;
    size_t bytes_discarded;  /* headers, and the body of a refusal */
    const char *abort_cause; /* static; set where a callback ended the transfer */
};

static bool refuse_new_connection(struct api_connection *connection)
{
    if (!connection->same_connection)
        return false;
    connection->abort_cause = "the connection to the API server was lost";
    return true;
}

static int on_resolver_start(void *resolver, void *reserved, void *connection)
{
    (void)resolver;
    (void)reserved;
    return refuse_new_connection(connection);
}

static int on_new_socket(void *connection, curl_socket_t socket, curlsocktype purpose)
{
    (void)socket;
    (void)purpose;
    if (refuse_new_connection(connection))
        return CURL_SOCKOPT_ERROR;
    return CURL_SOCKOPT_OK;
}

/* libcurl calls this before each request, once it has a connection for it. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the types are libcurl's */
static int on_connected(void *context, char *server_ip, char *own_ip, int server_port, int own_port)
{
    (void)server_ip, (void)own_ip, (void)server_port, (void)own_port;
    struct api_connection *connection = context;
    if (!connection->connected)
        transfer_notify(connection->transfers, &connection->transfer);
    connection->connected = true;
    return CURL_PREREQFUNC_OK;
}

static size_t discard_bytes(struct api_connection *connection, size_t size)
{
    connection->bytes_discarded += size;
    if (connection->bytes_discarded <= DISCARDED_BYTES_LIMIT)
        return size;
    connection->abort_cause = "the reply's headers or error text are over the limit of 256 KiB";
    return CURL_WRITEFUNC_ERROR;
}

static size_t on_header_line(const char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct api_connection *connection = context;
    long status = 0;
    (void)curl_easy_getinfo(connection->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    bool ends_headers = span_trim((struct span){data, size}).size == 0;
    /* A 1xx reply comes before the real one. */
    if (ends_headers && status >= 200 && connection->status == 0) {
        connection->status = status;
        transfer_notify(connection->transfers, &connection->transfer);
    }
    return discard_bytes(connection, size);
}

static bool is_body_wanted(const struct api_connection *connection)
{
    if (connection->status == HTTP_NOT_FOUND)
        return connection->reads_not_found;
    return connection->status == 200;
}

static size_t on_body_bytes(const char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct api_connection *connection = context;
    if (!is_body_wanted(connection))
        return discard_bytes(connection, size);
    if (connection->bytes_this_turn >= BYTES_PER_TURN) {
        connection->paused = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    connection->bytes_this_turn += size;
    connection->transfers->memory->received_since_check += size;
    buffer_append(connection->body, data, size);
    transfer_notify(connection->transfers, &connection->transfer);
    if (!buffer_ok(connection->body))
        return CURL_WRITEFUNC_ERROR;
    return size;
}

/* libcurl calls this after each batch of reads. Bytes that it passes over, such as a chunk's extension, never
 * reach on_body_bytes, and libcurl before 8.6 would go on reading them for as long as they came. */
static int on_reads_done(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                         curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    struct api_connection *connection = context;
    if (connection->status == 0 || connection->paused)
        return 0;
    connection->reads_this_turn++;
    if (connection->reads_this_turn < READS_PER_TURN)
        return 0;
    connection->paused = true;
    transfer_notify(connection->transfers, &connection->transfer);
    return curl_easy_pause(connection->transfer.easy, CURLPAUSE_RECV) != CURLE_OK;
}

static bool configure_handle(struct api_connection *connection, const struct endpoint *endpoint)
{
    CURL *easy = connection->transfer.easy;
    if (curl_share_setopt(connection->pool, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) != CURLSHE_OK)
        return false;
    if (!endpoint_configure(endpoint, easy))
        return false;
    unsigned errors = CURLE_OK;
    errors |= curl_easy_setopt(easy, CURLOPT_SHARE, connection->pool);
    errors |= curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_SIZE);
    errors |= curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, SEND_BUFFER_SIZE);
    errors |= curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 1L);
    /* From 8.17, libcurl by default drops a connection that is a day old, which would be a break. */
    errors |= curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN, 0L);
    /* A quiet watch would not otherwise notice that its address has moved to another machine. */
    errors |= curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    errors |= curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    errors |= curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
    errors |= curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, connection->curl_error);
    errors |= curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_resolver_start);
    errors |= curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, connection);
    errors |= curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_new_socket);
    errors |= curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, connection);
    errors |= curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    errors |= curl_easy_setopt(easy, CURLOPT_PREREQDATA, connection);
    /* Later versions return by themselves, and 8.14 spins for as long as a pause from this callback lasts. */
    if (curl_version_info(CURLVERSION_NOW)->version_num < CURL_VERSION_BITS(8, 6, 0)) {
        errors |= curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
        errors |= curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_reads_done);
        errors |= curl_easy_setopt(easy, CURLOPT_XFERINFODATA, connection);
    }
    errors |= curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header_line);
    errors |= curl_easy_setopt(easy, CURLOPT_HEADERDATA, connection);
    errors |= curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body_bytes);
    errors |= curl_easy_setopt(easy, CURLOPT_WRITEDATA, connection);
    return errors == CURLE_OK;
}

struct api_connection *api_connection_open(struct transfers *transfers, const struct endpoint *endpoint)
{
    struct api_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->transfers = transfers;
    connection->endpoint = endpoint;
    connection->transfer.easy = curl_easy_init();
    connection->pool = curl_share_init();
    if (!connection->transfer.easy || !connection->pool)
        goto fail;
    if (!configure_handle(connection, endpoint))
        goto fail;
    return connection;
fail:
    api_connection_close(connection);
    return NULL;
}

void api_connection_close(struct api_connection *connection)
{
    if (!connection)
        return;
    transfer_cancel(connection->transfers, &connection->transfer);
    if (connection->counted)
        connection->transfers->connections--;
    curl_easy_cleanup(connection->transfer.easy);
    (void)curl_share_cleanup(connection->pool);
    free(connection);
}

void api_connection_set_reader(struct api_connection *connection, void (*on_progress)(void *context),
                               void *context)
{
    if (!connection)
        return;
    connection->transfer.on_progress = on_progress;
    connection->transfer.context = context;
}

static bool set_url(struct api_connection *connection, const struct buffer *path)
{
    struct buffer url = api_path_of(buffer_text(&connection->endpoint->base_url));
    buffer_append_span(&url, buffer_span(path));
    CURLcode result = CURLE_OUT_OF_MEMORY;
    if (buffer_ok(path) && buffer_ok(&url))
        result = curl_easy_setopt(connection->transfer.easy, CURLOPT_URL, buffer_text(&url));
    buffer_free(&url);
    return result == CURLE_OK;
}

/* The endpoint's own headers are shared, with another Accept in place of the first. */
static CURLcode set_headers(struct api_connection *connection, enum api_accept accept)
{
    static char metadata[] = "Accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
    static char metadata_list[] = "Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
    connection->headers = *connection->endpoint->headers;
    if (accept == ACCEPT_METADATA)
        connection->headers.data = metadata;
    if (accept == ACCEPT_METADATA_LIST)
        connection->headers.data = metadata_list;
    return curl_easy_setopt(connection->transfer.easy, CURLOPT_HTTPHEADER, &connection->headers);
}

bool api_connection_can_be_spared(const struct transfers *transfers)
{
    if (transfers->memory->exhausted)
        return false;
    return transfers->most_connections == 0 || transfers->connections < transfers->most_connections / 16 * 15;
}

/* Watches alone may have the last thirty-second. Connections that can be spared stop at twice that distance
 * from the limit, so one cluster's many requests leave room for another cluster's first. */
static bool is_connection_limit_reached(const struct transfers *transfers, const struct api_request *request)
{
    if (transfers->most_connections == 0)
        return false;
    size_t reserved = 0;
    if (request->yields_to_watches)
        reserved = (transfers->most_connections + 31) / 32;
    return transfers->connections + reserved >= transfers->most_connections;
}

static bool count_connection(struct api_connection *connection, const struct api_request *request,
                             struct problem *problem)
{
    struct transfers *transfers = connection->transfers;
    if (connection->counted)
        return true;
    if (is_connection_limit_reached(transfers, request))
        return problem_set(problem,
                           "the open-file limit leaves room for %zu connections to clusters, and all are in "
                           "use; raise it (ulimit -n), or split the fleet",
                           transfers->most_connections);
    if (transfers->memory->exhausted)
        return problem_set(problem,
                           "--max-memory leaves no room for another cluster; raise it, or split the fleet");
    transfers->connections++;
    connection->counted = true;
    return true;
}

bool api_connection_get(struct api_connection *connection, const struct api_request *request,
                        struct problem *problem)
{
    if (!connection)
        return problem_no_memory(problem);
    if (!count_connection(connection, request, problem))
        return false;
    /* The request before this may have ended without its reader hearing of it yet. */
    transfer_cancel(connection->transfers, &connection->transfer);
    connection->body = request->body;
    connection->same_connection = request->same_connection;
    connection->reads_not_found = request->reads_not_found;
    connection->paused = false;
    connection->status = 0;
    connection->bytes_this_turn = 0;
    connection->reads_this_turn = 0;
    connection->bytes_discarded = 0;
    connection->abort_cause = NULL;

    /* libcurl 7.88 to 8.14 would wake for the connect timeout even where it has no need to connect. */
    long connect_timeout = ENDPOINT_CONNECT_TIMEOUT_MS;
    if (request->same_connection)
        connect_timeout = 0;
    CURL *easy = connection->transfer.easy;
    unsigned errors = CURLE_OK;
    errors |= set_headers(connection, request->accept);
    errors |= curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, connect_timeout);
    errors |= curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(request->timeout / MILLISECOND));
    if (errors != CURLE_OK)
        return problem_no_memory(problem);
    if (!set_url(connection, request->path))
        return problem_no_memory(problem);
    if (!transfer_start(connection->transfers, &connection->transfer))
        return problem_no_memory(problem);
    return true;
}

static void read_more(struct api_connection *connection)
{
    connection->bytes_this_turn = 0;
    connection->reads_this_turn = 0;
    if (!connection->paused || !connection->transfer.running)
        return;
    connection->paused = false;
    /* This delivers the bytes that were held back. If it fails they are lost, so the reply must not go on. */
    if (curl_easy_pause(connection->transfer.easy, CURLPAUSE_CONT) == CURLE_OK)
        return;
    connection->abort_cause = "the reply could not be read on";
    transfer_notify(connection->transfers, &connection->transfer);
}

struct api_reply api_connection_reply(const struct api_connection *connection)
{
    if (!connection)
        return (struct api_reply){0};
    curl_off_t seconds = 0;
    if (connection->status != 0)
        (void)curl_easy_getinfo(connection->transfer.easy, CURLINFO_RETRY_AFTER, &seconds);
    if (seconds < 0)
        seconds = 0;
    if (seconds > LONGEST_RETRY_AFTER_SECONDS)
        seconds = LONGEST_RETRY_AFTER_SECONDS;
    return (struct api_reply){.status = connection->status,
                              .connected = connection->connected,
                              .ended = !connection->transfer.running,
                              .connection_open = connection->transfer.connection_open,
                              .retry_after = seconds * SECOND};
}

static bool check_reply(const struct api_connection *connection, struct problem *problem)
{
    const struct transfer *transfer = &connection->transfer;
    if (connection->status != 0 && !is_body_wanted(connection))
        return api_status_problem(connection->status, problem);
    if (connection->abort_cause)
        return problem_set(problem, "%s", connection->abort_cause);
    if (transfer->running)
        return true;
    if (transfer->result != CURLE_OK)
        return endpoint_transfer_problem(connection->endpoint, transfer->easy, transfer->result,
                                         connection->curl_error, problem);
    if (connection->status == 0)
        return problem_set(problem, "the reply was cut short");
    return true;
}

enum api_progress api_connection_continue(struct api_connection *connection, struct problem *problem)
{
    const struct transfer *transfer = &connection->transfer;
    /* The text of this refusal is read to its end, which keeps the connection. */
    if (connection->status == HTTP_TOO_MANY_REQUESTS && transfer->running) {
        read_more(connection);
        return API_PENDING;
    }
    if (!check_reply(connection, problem)) {
        if (connection->status == HTTP_TOO_MANY_REQUESTS && transfer->connection_open)
            return API_THROTTLED;
        return API_FAILED;
    }
    if (!transfer->running)
        return API_DONE;
    read_more(connection);
    return API_PENDING;
}

void api_connection_call_again(void *context)
{
    struct api_connection *connection = context;
    transfer_notify(connection->transfers, &connection->transfer);
}

void api_connection_stop_reading(struct api_connection *connection)
{
    connection->bytes_this_turn = BYTES_PER_TURN;
}

bool api_connection_has_backlog(const struct api_connection *connection)
{
    return connection->paused && connection->bytes_this_turn >= BYTES_PER_TURN;
}

bool api_connection_is_connecting(const struct api_connection *connection)
{
    if (!connection || connection->same_connection)
        return false;
    curl_off_t connected_after = 0;
    (void)curl_easy_getinfo(connection->transfer.easy, CURLINFO_CONNECT_TIME_T, &connected_after);
    return connected_after == 0;
}

struct buffer api_path_of(const char *text)
{
    struct buffer path = buffer_with_limit(URL_LIMIT);
    buffer_append_text(&path, text);
    return path;
}

bool api_status_is_lasting(long status)
{
    return status == 400 || status == 401 || status == 403 || status == 404;
}

bool api_status_problem(long status, struct problem *problem)
{
    static const struct {
        long status;
        const char *meaning;
    } refusals[] = {
        {400, "Bad Request: check the selector, and that server is an https:// API server"},
        {401, "Unauthorized: the API server does not accept the credentials; renew them"},
        {403, "Forbidden: the credentials need RBAC to list and watch secrets"},
        {404, "Not Found: the server URL or its path prefix is wrong"},
        {410, "Gone: the resource version has expired, so a new list is needed"},
        {429, "Too Many Requests: the API server is starting, or throttles bootgate; see its FlowSchemas"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (refusals[i].status == status)
            return problem_set(problem, "%ld %s", status, refusals[i].meaning);
    }
    return problem_set(problem, "status %ld from the API server", status);
}
