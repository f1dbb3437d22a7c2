#include "server/http/exchange.h"

#include "auth/base/printable.h"
#include "cache/decode/document.h"

#include <stdarg.h>
#include <string.h>

#define REPLY_LIMIT (256 * MIB)

/* Each status that a refusal may have, with the reason that Kubernetes gives it. */
static struct refusal {
    unsigned status;
    const char *reason;
    _Atomic uint64_t count;
} refusals[] = {
    {MHD_HTTP_BAD_REQUEST, "BadRequest", 0},
    {MHD_HTTP_UNAUTHORIZED, "Unauthorized", 0},
    {MHD_HTTP_FORBIDDEN, "Forbidden", 0},
    {MHD_HTTP_NOT_FOUND, "NotFound", 0},
    {MHD_HTTP_METHOD_NOT_ALLOWED, "MethodNotAllowed", 0},
    {MHD_HTTP_CONTENT_TOO_LARGE, "RequestEntityTooLarge", 0},
    {MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, "RequestEntityTooLarge", 0},
    {MHD_HTTP_SERVICE_UNAVAILABLE, "ServiceUnavailable", 0},
};

/* A status that is not in the table is counted with the last. */
static struct refusal *refusal_for(unsigned status)
{
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (refusals[i].status == status)
            return &refusals[i];
    return &refusals[COUNT_OF(refusals) - 1];
}

bool exchange_has_reply(const struct exchange *exchange)
{
    return exchange->reply.status != 0;
}

struct buffer *exchange_reply(struct exchange *exchange, unsigned status, const char *content_type)
{
    buffer_free(&exchange->reply.body);
    exchange->reply = (struct reply){
        .status = status, .content_type = content_type, .body = buffer_with_limit(REPLY_LIMIT)};
    return &exchange->reply.body;
}

void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...)
{
    struct problem message;
    va_list arguments;
    va_start(arguments, format);
    printable_format(message.text, sizeof message.text, format, arguments);
    va_end(arguments);

    struct refusal *refusal = refusal_for(status);
    refusal->count++;
    json_t *body =
        json_pack("{ss ss s{} ss ss ss si}", "kind", "Status", "apiVersion", "v1", "metadata", "status",
                  "Failure", "message", message.text, "reason", refusal->reason, "code", (int)status);
    struct buffer *out = exchange_reply(exchange, status, CONTENT_JSON);
    json_append(out, body, JSON_COMPACT);
    buffer_append_text(out, "\n");
    json_decref(body);
}

void exchange_refuse_no_memory(struct exchange *exchange)
{
    exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is out of memory; try again");
}

void exchange_defer(struct exchange *exchange, int64_t until)
{
    exchange->deferred_until = until;
}

void exchange_wake(struct exchange *exchange)
{
    exchange->woken = true;
    (void)uv_async_send(exchange->wakeup);
}

bool percent_decode(struct span text, char *out, size_t size, struct span *decoded)
{
    if (text.size >= size)
        return false;
    memcpy(out, text.data, text.size);
    out[text.size] = '\0';
    *decoded = (struct span){out, MHD_http_unescape(out)};
    return true;
}

bool exchange_query(const struct exchange *exchange, const char *name, char *out, size_t size,
                    struct span *value)
{
    const char *escaped = MHD_lookup_connection_value(exchange->mhd, MHD_GET_ARGUMENT_KIND, name);
    return percent_decode(span_of(escaped), out, size, value);
}

bool exchange_refusal_count(size_t index, unsigned *status, uint64_t *count)
{
    if (index >= COUNT_OF(refusals))
        return false;
    *status = refusals[index].status;
    *count = refusals[index].count;
    return true;
}
