#include "server/http/exchange.h"

#include "cache/decode/document.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define REPLY_LIMIT (256 * MIB)

static struct {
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
    char raw[2 * sizeof message.text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    problem_set(&message, "%s", raw);

    size_t index = 0;
    while (index + 1 < COUNT_OF(refusals) && refusals[index].status != status)
        index++;
    refusals[index].count++;
    json_t *body =
        json_pack("{ss ss s{} ss ss ss si}", "kind", "Status", "apiVersion", "v1", "metadata", "status",
                  "Failure", "message", message.text, "reason", refusals[index].reason, "code", (int)status);
    struct buffer *out = exchange_reply(exchange, status, CONTENT_JSON);
    json_append(out, body, JSON_COMPACT);
    buffer_append_text(out, "\n");
    json_decref(body);
}

void exchange_refuse_no_memory(struct exchange *exchange)
{
    exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is out of memory; try again");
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
    return percent_decode(span_of(MHD_lookup_connection_value(exchange->mhd, MHD_GET_ARGUMENT_KIND, name)),
                          out, size, value);
}

bool exchange_refusal_count(size_t index, unsigned *status, uint64_t *count)
{
    if (index >= COUNT_OF(refusals))
        return false;
    *status = refusals[index].status;
    *count = refusals[index].count;
    return true;
}
