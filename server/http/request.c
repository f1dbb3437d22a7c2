#include "server/http/request.h"

#include "cache/clock.h"
#include "server/http/connection.h"
#include "server/http/deferral.h"
#include "server/log/log.h"

#include <string.h>
#include <strings.h>

#define HEAD_LIMIT (8 * KIB)
#define SMALL_BODY (4 * KIB)

static const struct service *service_of(const struct connection *connection)
{
    return &connection->set->port->options.service;
}

/* The memory that large bodies share */

/* Frees the request's body, and gives back the memory that the request was charged. */
static void request_release_memory(struct request *request)
{
    buffer_free(&request->exchange.body);
    charge_release(&request->memory);
}

static struct charge_terms charge_terms_of(struct connection *connection, size_t amount)
{
    return (struct charge_terms){
        .connection = &connection->entry, .caller = connection_share_name(connection), .amount = amount};
}

/* Raises the request's charge to size. A small body is never charged, so a flood of large requests can't lock
 * the ordinary ones out. False where the exchange has been refused. */
static bool request_charge_memory(struct connection *connection, size_t size, struct quota *quota,
                                  const struct memory_limit *limit)
{
    if (size <= SMALL_BODY)
        return true;
    struct request *request = &connection->request;
    struct charge_terms terms = charge_terms_of(connection, size);
    if (quota_charge(quota, &request->memory, &terms))
        return true;
    request_release_memory(request);
    exchange_refuse(
        &request->exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
        "large %s are over their limit of %zu MiB, and no caller holds more than this one; try again",
        limit->name, limit->bytes / MIB);
    return false;
}

/* The head */

/* What the headers say of where the body ends. */
struct framing {
    unsigned header_count;
    bool malformed;
    bool chunked;
    uint64_t length;
};

static enum MHD_Result framing_read_header(void *context, enum MHD_ValueKind kind, const char *name,
                                           const char *value)
{
    (void)kind;
    struct framing *framing = context;
    /* A proxy might read "Transfer-Encoding : chunked" as framing where we did not. */
    if (strpbrk(name, " \t"))
        framing->malformed = true;

    if (strcasecmp(name, MHD_HTTP_HEADER_CONTENT_LENGTH) == 0) {
        framing->header_count++;
        if (!span_to_number(span_trim(span_of(value)), UINT64_MAX, &framing->length))
            framing->malformed = true;
    } else if (strcasecmp(name, MHD_HTTP_HEADER_TRANSFER_ENCODING) == 0) {
        framing->header_count++;
        framing->chunked = true;
        if (strcasecmp(value, "chunked") != 0)
            framing->malformed = true;
    }
    return MHD_YES;
}

static void refuse_large_body(struct exchange *exchange, size_t limit)
{
    exchange_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "the request body is over the limit of %zu MiB",
                    limit / MIB);
}

/* Plain HTTP has no certificate to show who is calling, and any web page can have the browser that shows it
 * call loopback. Returns why the request may be a page's, or NULL. */
static const char *web_page_refusal(const struct port *port, struct MHD_Connection *mhd)
{
    if (port->options.tls)
        return NULL;
    if (MHD_lookup_connection_value(mhd, MHD_HEADER_KIND, MHD_HTTP_HEADER_ORIGIN))
        return "web pages may not call this port; leave out the Origin header";
    /* Beyond loopback the port is open to anyone, by whatever name they have for it. */
    if (!port->is_loopback)
        return NULL;
    const char *host = MHD_lookup_connection_value(mhd, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (host && !host_header_is_literal(host))
        return "on plain loopback HTTP, the Host header must be localhost or an IP address";
    return NULL;
}

static void refuse_web_page(struct exchange *exchange, const char *why)
{
    exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "%s", why);
    log_client_event("caller-refused", why, exchange->peer, NULL);
}

static void request_begin_chunks(struct connection *connection)
{
    struct request *request = &connection->request;
    struct charge_terms terms = charge_terms_of(connection, 1);
    if (!quota_charge(&connection->set->port->chunked_uploads, &request->chunked_upload, &terms)) {
        exchange_refuse(&request->exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "this caller has %d chunked uploads under way; send Content-Length, or try again",
                        CHUNKED_UPLOADS_PER_CALLER);
        return;
    }
    connection->set->chunked_uploads++;
}

static void request_end_chunks(struct connection *connection)
{
    if (!connection->request.chunked_upload.quota)
        return;
    charge_release(&connection->request.chunked_upload);
    connection->set->chunked_uploads--;
}

/* Leaves the exchange without a reply if its body may be read. */
static void request_check_head(struct connection *connection)
{
    const struct service *service = service_of(connection);
    struct exchange *exchange = &connection->request.exchange;
    size_t head_size =
        MHD_get_connection_info(exchange->mhd, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
    if (head_size > HEAD_LIMIT) {
        exchange_refuse(exchange, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                        "the headers are over the limit of %zu KiB", HEAD_LIMIT / KIB);
        return;
    }

    /* libmicrohttpd 0.9.75 accepts headers that disagree about where the body ends. 1.0 still takes the
     * first of two lengths. */
    struct framing framing = {0};
    (void)MHD_get_connection_values(exchange->mhd, MHD_HEADER_KIND, framing_read_header, &framing);
    if (framing.malformed || framing.header_count > 1) {
        exchange_refuse(
            exchange, MHD_HTTP_BAD_REQUEST,
            "send one Content-Length, or Transfer-Encoding: chunked, and no white space in a header's name");
        return;
    }

    const char *refusal = web_page_refusal(connection->set->port, exchange->mhd);
    if (refusal) {
        refuse_web_page(exchange, refusal);
        return;
    }

    service->admit(service->context, exchange);
    if (exchange_has_reply(exchange))
        return;

    if (framing.length > service->limits.body) {
        refuse_large_body(exchange, service->limits.body);
        return;
    }

    /* libmicrohttpd before 1.0 jams on a chunk's size line that fills its buffer. So chunks are refused where
     * no body is wanted, as on the paths that are open to anyone. */
    if (framing.chunked && !exchange->wants_body) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                        "this path takes no body; leave out Transfer-Encoding");
        return;
    }
    if (framing.chunked)
        request_begin_chunks(connection);
}

static void request_read_head(struct connection *connection, const char *method, const char *path)
{
    const struct service *service = service_of(connection);
    struct request *request = &connection->request;
    connection_identify(connection);
    memset(connection->request_state, 0, service->request_state_size);
    request->phase = REQUEST_READING_BODY;
    request->body_received = 0;
    request->exchange = (struct exchange){.mhd = connection->mhd,
                                          .suspension = &connection->suspension,
                                          .method = method,
                                          .path = path,
                                          .caller = &connection->caller,
                                          .peer = connection->peer.text,
                                          .started = clock_monotonic(),
                                          .body = buffer_with_limit(service->limits.body),
                                          .request_state = connection->request_state,
                                          .connection_state = connection->connection_state,
                                          .wakeup = &connection->set->deferrals->wakeup};
    request_check_head(connection);
}

/* The body */

static void request_read_body(struct connection *connection, struct span piece)
{
    struct port *port = connection->set->port;
    const struct request_limits *limits = &service_of(connection)->limits;
    struct request *request = &connection->request;
    struct exchange *exchange = &request->exchange;

    /* libmicrohttpd 0.9.75 to 1.0 can't reply in mid-upload, so after a refusal the rest is read and thrown
     * away. */
    if (exchange_has_reply(exchange))
        return;
    request->body_received += piece.size;
    if (request->body_received > limits->body) {
        request_release_memory(request);
        refuse_large_body(exchange, limits->body);
        return;
    }
    if (!exchange->wants_body)
        return;
    if (!request_charge_memory(connection, request->body_received, &port->quick_memory,
                               &limits->quick_memory))
        return;
    buffer_append_span(&exchange->body, piece);
    if (!buffer_ok(&exchange->body)) {
        request_release_memory(request);
        exchange_refuse_no_memory(exchange);
    }
}

/* The reply */

/* A reply stays in memory until its caller has read it. Over the limit, a refusal may take the place of a
 * slow one. A quick one has been decided and audited, so it is sent whatever the outcome of its charge. */
static void request_charge_reply(struct connection *connection)
{
    struct port *port = connection->set->port;
    struct request *request = &connection->request;
    size_t size = request->exchange.reply.body.size;
    if (request->exchange.is_slow) {
        (void)request_charge_memory(connection, size, &port->slow_memory,
                                    &service_of(connection)->limits.slow_memory);
    } else if (size > SMALL_BODY) {
        struct charge_terms terms = charge_terms_of(connection, size);
        terms.never_refuse = true;
        (void)quota_charge(&port->quick_memory, &request->memory, &terms);
    }
}

static bool response_add_headers(struct MHD_Response *response, const struct reply *reply, bool stopping)
{
    if (MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply->content_type) != MHD_YES)
        return false;
    if (reply->header_name) {
        if (MHD_add_response_header(response, reply->header_name, reply->header_value) != MHD_YES)
            return false;
    }
    if (stopping)
        return MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close") == MHD_YES;
    return true;
}

/* With no memory even for a refusal, MHD_NO closes the connection, which the caller takes as a failure. */
static enum MHD_Result request_send_reply(struct connection *connection)
{
    struct request *request = &connection->request;
    struct exchange *exchange = &request->exchange;
    const struct reply *reply = &exchange->reply;
    request->phase = REQUEST_REPLIED;
    request_release_memory(request);
    if (!buffer_ok(&reply->body))
        exchange_refuse_no_memory(exchange);
    request_charge_reply(connection);
    if (!buffer_ok(&reply->body))
        return MHD_NO;

    /* The response borrows the body, which is freed when the request ends. */
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply->body.size, reply->body.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_NO;
    if (response_add_headers(response, reply, connection->set->port->stopping))
        result = MHD_queue_response(connection->mhd, reply->status, response);
    MHD_destroy_response(response);

    /* The head is to wait for the body, and leave in the same write. Other requests, such as HEAD, may get a
     * reply with no body, and would wait for nothing. */
    if (result == MHD_YES && exchange->wants_body)
        connection->transport.hold_next = true;
    return result;
}

/* A waiting request keeps its connection open past any deadline, and an answered one keeps its reply in
 * memory until that is read. So a request holds its slot until it has ended. */
static enum MHD_Result request_answer_slowly(struct connection *connection)
{
    struct port *port = connection->set->port;
    struct request *request = &connection->request;
    struct charge_terms terms = charge_terms_of(connection, 1);
    if (!quota_charge(&port->slow_requests, &request->slow_slot, &terms)) {
        const struct slow_limits *limits = &service_of(connection)->limits.slow_requests;
        exchange_refuse(&request->exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "too many %s are under way: %zu for one caller, or %zu in all; try again",
                        limits->name, limits->per_caller, limits->in_all);
        return request_send_reply(connection);
    }
    request->slow_job =
        (struct slow_job){.exchange = &request->exchange, .dropped = &connection->entry.dropped};
    if (!slow_queue_add(&port->slow_queue, &request->slow_job))
        return request_send_reply(connection);
    request->in_slow_queue = true;
    request->phase = REQUEST_SUSPENDED;
    return MHD_YES;
}

/* The body goes now, so that requests that wait can't use up the memory that all of them share. */
static enum MHD_Result request_defer(struct connection *connection)
{
    request_release_memory(&connection->request);
    connection->request.phase = REQUEST_SUSPENDED;
    deferrals_add(connection->set->deferrals, connection);
    return MHD_YES;
}

static enum MHD_Result request_answer(struct connection *connection)
{
    const struct service *service = service_of(connection);
    struct exchange *exchange = &connection->request.exchange;
    request_end_chunks(connection);
    /* The body is whole and will soon be freed, so its connection must no longer be closed to make room. */
    charge_release(&connection->request.memory);
    if (exchange_has_reply(exchange))
        return request_send_reply(connection);
    if (exchange->is_slow)
        return request_answer_slowly(connection);
    exchange->may_defer = !connection->set->port->deferrals_ended;
    service->answer(service->context, exchange);
    if (!exchange_has_reply(exchange))
        return request_defer(connection);
    return request_send_reply(connection);
}

/* libmicrohttpd's callbacks */

void *request_on_first_line(void *unused, const char *uri, struct MHD_Connection *mhd)
{
    (void)unused, (void)uri;
    struct connection *connection =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (connection)
        connection_mark_busy(connection);
    return connection;
}

enum MHD_Result request_on_progress(void *unused, struct MHD_Connection *mhd, const char *path,
                                    const char *method, const char *version, const char *upload,
                                    size_t *upload_size, void **context)
{
    (void)unused, (void)mhd, (void)version;
    struct connection *connection = *context;
    if (!connection)
        return MHD_NO;

    connection->set->request_steps++;
    switch (connection->request.phase) {
    case REQUEST_READING_HEAD:
        request_read_head(connection, method, path);
        /* A reply at this point makes libmicrohttpd close the connection, with the body unread. */
        connection->linger_on_close = exchange_has_reply(&connection->request.exchange);
        if (connection->linger_on_close)
            return request_send_reply(connection);
        return MHD_YES;
    case REQUEST_READING_BODY:
        if (*upload_size == 0)
            return request_answer(connection);
        request_read_body(connection, (struct span){upload, *upload_size});
        *upload_size = 0;
        return MHD_YES;
    case REQUEST_SUSPENDED:
        /* Until the suspension has ended, the exchange is the slow queue's, or is deferred. */
        if (suspension_is_active(&connection->suspension))
            return MHD_YES;
        return request_send_reply(connection);
    case REQUEST_REPLIED:
        break;
    }
    return MHD_NO;
}

void request_on_end(void *unused, struct MHD_Connection *mhd, void **context,
                    enum MHD_RequestTerminationCode code)
{
    (void)unused, (void)mhd, (void)code;
    struct connection *connection = *context;
    if (!connection)
        return;
    struct request *request = &connection->request;
    if (request->in_slow_queue)
        slow_queue_remove(&connection->set->port->slow_queue, &request->slow_job);
    request->in_slow_queue = false;
    request_end_chunks(connection);
    charge_release(&request->slow_slot);
    request_release_memory(request);
    buffer_free(&request->exchange.reply.body);
    request->phase = REQUEST_READING_HEAD;
    /* A connection that is about to linger keeps its request's deadline. */
    if (!connection->linger_on_close)
        connection_entry_set_idle(&connection->entry, clock_monotonic());
}
