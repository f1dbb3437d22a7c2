#include "cache/kube/watch_request.h"

#include "cache/clock.h"
#include "cache/kube/resource_version.h"
#include "cache/kube/url.h"

#include <inttypes.h>

/* Then every other cluster that has something to read gets its turn. */
#define TURN_TIME (MILLISECOND / 2)
#define PROBE_REPLY_LIMIT (16 * KIB)
#define PROBE_PARSE_BUDGET (1 * MIB)

struct watch_request watch_request_for(const char *collection, struct decode_queue *decode_queue,
                                       const struct secret_handler *handler, void *context)
{
    return (struct watch_request){.decoder = watch_decoder_for(handler, context),
                                  .decode_queue = decode_queue,
                                  .collection = collection,
                                  .version = resource_version_empty()};
}

void watch_request_reset(struct watch_request *watch)
{
    decode_job_cancel(watch->job);
    watch->job = NULL;
    watch_decoder_reset(&watch->decoder);
    watch->behind = false;
    watch->throttled = false;
}

size_t watch_request_bytes(const struct watch_request *watch)
{
    return watch->decoder.received.size + decode_job_bytes(watch->job);
}

/* Frees the path. A connection that is open must be the one that is used. */
static bool send_on_open_connection(struct watch_request *watch, struct api_connection *connection,
                                    struct buffer *path, enum api_accept accept, int64_t timeout,
                                    struct problem *problem)
{
    watch_request_reset(watch);
    struct api_request request = {.path = path,
                                  .accept = accept,
                                  .timeout = timeout,
                                  .same_connection = api_connection_reply(connection).connection_open,
                                  .body = &watch->decoder.received};
    bool sent = api_connection_get(connection, &request, problem);
    buffer_free(path);
    return sent;
}

bool watch_request_send(struct watch_request *watch, struct api_connection *connection, int64_t duration,
                        int64_t margin, struct problem *problem)
{
    struct buffer path = api_path_of(watch->collection);
    buffer_printf(&path, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRId64 "&resourceVersion=",
                  duration / SECOND);
    url_append_escaped(&path, buffer_span(&watch->version));
    enum api_accept accept = ACCEPT_OBJECTS;
    if (watch->decoder.handler->metadata_only)
        accept = ACCEPT_METADATA;
    return send_on_open_connection(watch, connection, &path, accept, duration + margin, problem);
}

static bool apply_event(struct watch_request *watch, bool was_read, struct problem *problem)
{
    struct watch_decoder *decoder = &watch->decoder;
    if (!was_read) {
        /* The server ends the watch after this event, and the connection is then good for the next. */
        watch->throttled = decoder->error_status == HTTP_TOO_MANY_REQUESTS;
        return watch->throttled;
    }
    if (!watch_decoder_apply_event(decoder, problem))
        return false;
    if (decoder->type == WATCH_EVENT_CHANGE)
        watch->changes++;
    resource_version_move(&watch->version, &decoder->version);
    return true;
}

static enum api_progress start_event_job(struct watch_request *watch, struct api_connection *connection,
                                         size_t size, struct problem *problem)
{
    api_connection_stop_reading(connection);
    watch->job =
        decode_job_start(watch->decode_queue, &(struct decode_order){.watch = &watch->decoder,
                                                                     .text_size = size,
                                                                     .on_done = api_connection_call_again,
                                                                     .context = connection});
    if (watch->job)
        return API_PENDING;
    problem_no_memory(problem);
    return API_FAILED;
}

/* API_DONE once no whole event is left. */
static enum api_progress apply_events_for_one_turn(struct watch_request *watch,
                                                   struct api_connection *connection, struct problem *problem)
{
    int64_t turn_ends = clock_monotonic() + TURN_TIME;
    if (watch->job) {
        if (!decode_job_is_done(watch->job))
            return API_PENDING;
        bool was_read = decode_job_finish(watch->job, problem);
        watch->job = NULL;
        if (!apply_event(watch, was_read, problem))
            return API_FAILED;
    }
    while (!watch->throttled) {
        size_t size;
        if (!watch_decoder_next(&watch->decoder, &size, problem))
            return API_FAILED;
        if (size == 0)
            break;
        if (size > DECODE_INLINE_LIMIT)
            return start_event_job(watch, connection, size, problem);
        if (clock_monotonic() > turn_ends) {
            api_connection_call_again(connection);
            return API_PENDING;
        }
        bool was_read = watch_decoder_read_event(&watch->decoder, DECODE_PARSE_BUDGET, problem);
        if (!apply_event(watch, was_read, problem))
            return API_FAILED;
    }
    return API_DONE;
}

enum api_progress watch_request_read(struct watch_request *watch, struct api_connection *connection,
                                     struct problem *problem)
{
    enum api_progress progress = apply_events_for_one_turn(watch, connection, problem);
    watch->behind = progress == API_PENDING || api_connection_has_backlog(connection);
    if (progress != API_DONE)
        return progress;
    progress = api_connection_continue(connection, problem);
    if (progress != API_DONE)
        return progress;
    if (watch->throttled) {
        api_status_problem(HTTP_TOO_MANY_REQUESTS, problem);
        return API_THROTTLED;
    }
    if (!watch_decoder_check_end(&watch->decoder, problem))
        return API_FAILED;
    return API_DONE;
}

bool probe_request_send(struct watch_request *watch, struct api_connection *connection, const char *path,
                        int64_t timeout, struct problem *problem)
{
    struct buffer copy = api_path_of(path);
    return send_on_open_connection(watch, connection, &copy, ACCEPT_OBJECTS, timeout, problem);
}

static bool read_probe_reply(struct span reply, struct buffer *version, struct problem *problem)
{
    struct document document;
    bool ok = document_parse_json(&document, reply, PROBE_PARSE_BUDGET, problem);
    if (ok && !object_is_core(document.root, "SecretList"))
        ok = problem_set(problem, "the reply is not a v1 SecretList");
    if (ok)
        ok = resource_version_read(document.root, version, problem);
    document_free(&document);
    return ok;
}

enum api_progress probe_request_read(struct watch_request *watch, struct api_connection *connection,
                                     struct buffer *version, struct problem *problem)
{
    const struct buffer *reply = &watch->decoder.received;
    if (reply->size > PROBE_REPLY_LIMIT) {
        problem_too_large(problem,
                          "the reply is over the limit of 16 KiB; the server must honour fieldSelector");
        return API_FAILED;
    }
    enum api_progress progress = api_connection_continue(connection, problem);
    if (progress != API_DONE)
        return progress;
    if (!read_probe_reply(buffer_span(reply), version, problem))
        return API_FAILED;
    return API_DONE;
}
