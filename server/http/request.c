/* Takes a request from libmicrohttpd in pieces, within its limits, and hands back the reply. */
#include "cache/clock.h"
#include "server/api/token_review.h"
#include "server/http/connection.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define HEAD_LIMIT (8 * KIB)
#define SMALL_BODY (4 * KIB)
#define LARGE_REVIEWS_LIMIT (16 * MIB)
#define LARGE_LISTINGS_LIMIT (64 * MIB)

void *request_begin(void *unused, const char *uri, struct MHD_Connection *mhd)
{
    (void)unused, (void)uri;
    struct connection *connection =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (connection)
        connection_heard(connection);
    return connection;
}

static void drop_body(struct connection *connection)
{
    buffer_free(&connection->exchange.body);
    if (connection->charged > 0)
        *connection->account -= connection->charged;
    connection->charged = 0;
}

void request_end(void *unused, struct MHD_Connection *mhd, void **context,
                 enum MHD_RequestTerminationCode code)
{
    (void)unused, (void)mhd, (void)code;
    struct connection *connection = *context;
    if (!connection)
        return;
    if (connection->has_errand)
        errands_remove(&connection->worker->listener->errands, &connection->errand);
    connection->has_errand = false;
    drop_body(connection);
    buffer_free(&connection->exchange.reply.body);
    connection->phase = PHASE_HEAD;
    if (!connection->linger)
        seat_set_idle(&connection->seat, clock_monotonic());
}

struct framing {
    unsigned statements; /* of where the body ends */
    bool malformed;
    bool chunked;
    uint64_t length;
};

static enum MHD_Result read_framing(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    struct framing *framing = context;
    /* A proxy might read "Transfer-Encoding : chunked" as framing where we did not. */
    framing->malformed |= name[strcspn(name, " \t")] != '\0';
    if (strcasecmp(name, MHD_HTTP_HEADER_CONTENT_LENGTH) == 0) {
        framing->statements++;
        framing->malformed |= !span_to_number(span_trim(span_of(value)), UINT64_MAX, &framing->length);
    } else if (strcasecmp(name, MHD_HTTP_HEADER_TRANSFER_ENCODING) == 0) {
        framing->statements++;
        framing->chunked = true;
        framing->malformed |= strcasecmp(value, "chunked") != 0;
    }
    return MHD_YES;
}

static void refuse_large_body(struct exchange *exchange)
{
    exchange_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "the request body is over the limit of 2 MiB");
}

/* libmicrohttpd 0.9.75 spins on a chunk's size line that fills its buffer, so only a review may have chunks:
 * the other routes include those that are open to anyone. */
static void admit_body(struct exchange *exchange, const struct framing *framing)
{
    if (framing->length > REVIEW_BODY_LIMIT)
        refuse_large_body(exchange);
    else if (framing->chunked && !exchange->wants_body)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                        "this path takes no body; leave out Transfer-Encoding");
}

static void read_head(struct connection *connection, const char *method, const char *path)
{
    const struct service *service = &connection->worker->listener->options.service;
    struct exchange *exchange = &connection->exchange;
    connection_identify(connection);
    connection->phase = PHASE_BODY;
    connection->received = 0;
    *exchange = (struct exchange){.mhd = connection->mhd,
                                  .method = method,
                                  .path = path,
                                  .caller = &connection->caller,
                                  .peer = connection->peer.text,
                                  .started = clock_monotonic(),
                                  .envelope = &connection->envelope,
                                  .body = buffer_with_limit(REVIEW_BODY_LIMIT)};
    struct framing framing = {0};
    (void)MHD_get_connection_values(connection->mhd, MHD_HEADER_KIND, read_framing, &framing);
    if (MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
        HEAD_LIMIT)
        exchange_refuse(exchange, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                        "the headers are over the limit of 8 KiB");
    else if (framing.malformed || framing.statements > 1)
        exchange_refuse(
            exchange, MHD_HTTP_BAD_REQUEST,
            "send one Content-Length, or Transfer-Encoding: chunked, and no white space in a header's name");
    else
        service->admit(service->context, exchange);
    if (exchange->reply.status == 0)
        admit_body(exchange, &framing);
}

/* Small bodies are never charged, so a flood of large foreign tokens can't lock a node out.
 * False where the exchange has been refused. */
static bool charge(struct connection *connection, size_t size, bool is_listing)
{
    if (size <= SMALL_BODY)
        return true;
    struct listener *listener = connection->worker->listener;
    size_t limit = is_listing ? LARGE_LISTINGS_LIMIT : LARGE_REVIEWS_LIMIT;
    size_t more = size - connection->charged;
    connection->account = is_listing ? &listener->large_listing_bytes : &listener->large_review_bytes;
    connection->charged = size;
    if (atomic_fetch_add(connection->account, more) + more <= limit)
        return true;
    drop_body(connection);
    exchange_refuse(&connection->exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "large %s are over their limit of %zu MiB; try again",
                    is_listing ? "listings" : "reviews", limit / MIB);
    return false;
}

/* No reply can go out in mid-upload, so after a refusal the rest is read and thrown away. */
static void read_body(struct connection *connection, struct span piece)
{
    struct exchange *exchange = &connection->exchange;
    connection->received += piece.size;
    if (exchange->reply.status != 0)
        return;
    if (connection->received > REVIEW_BODY_LIMIT)
        refuse_large_body(exchange);
    else if (exchange->wants_body && charge(connection, connection->received, false))
        buffer_append_span(&exchange->body, piece);
    if (!buffer_ok(&exchange->body))
        exchange_refuse_no_memory(exchange);
    if (exchange->reply.status != 0)
        drop_body(connection);
}

static bool add_header(struct MHD_Response *response, const char *name, const char *value)
{
    return !name || MHD_add_response_header(response, name, value) == MHD_YES;
}

/* With no memory even for a refusal, MHD_NO closes the connection, which an API server takes as a failure. */
static enum MHD_Result send_reply(struct connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    const struct reply *reply = &exchange->reply;
    if (!buffer_ok(&reply->body))
        exchange_refuse_no_memory(exchange);
    connection->phase = PHASE_REPLIED;
    drop_body(connection);
    /* A reply is held until its caller has read it. */
    (void)charge(connection, reply->body.size, exchange->is_slow);
    struct MHD_Response *response =
        buffer_ok(&reply->body)
            ? MHD_create_response_from_buffer(reply->body.size, reply->body.data, MHD_RESPMEM_PERSISTENT)
            : NULL;
    if (!response)
        return MHD_NO;
    bool queued =
        add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply->content_type) &&
        add_header(response, reply->header_name, reply->header_value) &&
        add_header(response, connection->worker->listener->leaving ? MHD_HTTP_HEADER_CONNECTION : NULL,
                   "close") &&
        MHD_queue_response(connection->mhd, reply->status, response) == MHD_YES;
    MHD_destroy_response(response);
    /* Only a review is sure to have a body to follow its head: a reply to HEAD has none. */
    connection->wire.hold_next = queued && exchange->wants_body;
    return queued ? MHD_YES : MHD_NO;
}

static enum MHD_Result finish(struct connection *connection)
{
    struct listener *listener = connection->worker->listener;
    struct exchange *exchange = &connection->exchange;
    if (exchange->reply.status == 0 && exchange->is_slow) {
        connection->phase = PHASE_ERRAND;
        connection->errand = (struct errand){
            .exchange = exchange, .caller = connection->seated_as.uri, .wake = &connection->worker->signal};
        connection->has_errand = errands_add(&listener->errands, &connection->errand);
        if (connection->has_errand)
            return MHD_YES;
    }
    if (exchange->reply.status == 0)
        listener->options.service.answer(listener->options.service.context, exchange);
    return send_reply(connection);
}

enum MHD_Result request_handle(void *unused, struct MHD_Connection *mhd, const char *path, const char *method,
                               const char *version, const char *upload, size_t *upload_size, void **context)
{
    (void)unused, (void)mhd, (void)version;
    struct connection *connection = *context;
    if (!connection)
        return MHD_NO;
    switch (connection->phase) {
    case PHASE_HEAD:
        read_head(connection, method, path);
        connection->linger = connection->exchange.reply.status != 0;
        return connection->linger ? send_reply(connection) : MHD_YES;
    case PHASE_BODY:
        if (*upload_size == 0)
            return finish(connection);
        read_body(connection, (struct span){upload, *upload_size});
        *upload_size = 0;
        return MHD_YES;
    case PHASE_ERRAND:
        errands_collect(&connection->worker->listener->errands);
        return send_reply(connection);
    case PHASE_REPLIED:
        break;
    }
    return MHD_NO;
}
