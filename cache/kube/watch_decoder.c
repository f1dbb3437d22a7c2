#include "cache/kube/watch_decoder.h"

#include "cache/kube/api_connection.h"
#include "cache/kube/resource_version.h"

#include <string.h>

struct watch_decoder watch_decoder_for(const struct secret_handler *handler, void *context)
{
    /* The largest event, with room for the start of the next, which may come in the same read. */
    return (struct watch_decoder){.handler = handler,
                                  .context = context,
                                  .received = buffer_with_limit(WATCH_EVENT_LIMIT + MIB),
                                  .version = resource_version_empty()};
}

static void drop_batch(struct watch_decoder *watch)
{
    if (watch->batch)
        watch->handler->batch_free(watch->batch);
    watch->batch = NULL;
}

void watch_decoder_reset(struct watch_decoder *watch)
{
    drop_batch(watch);
    buffer_free(&watch->received);
    buffer_free(&watch->version);
    *watch = watch_decoder_for(watch->handler, watch->context);
}

static struct span line_in_hand(const struct watch_decoder *watch)
{
    return (struct span){buffer_text(&watch->received) + watch->line_start,
                         watch->line_end - watch->line_start};
}

/* Moves line_end to the next newline. Where there is none, it moves to the end, and the result is false. */
static bool find_line_end(struct watch_decoder *watch)
{
    struct span received = buffer_span(&watch->received);
    const char *newline = memchr(received.data + watch->line_end, '\n', received.size - watch->line_end);
    if (!newline) {
        watch->line_end = received.size;
        return false;
    }
    watch->line_end = (size_t)(newline - received.data);
    return true;
}

static void pass_line(struct watch_decoder *watch)
{
    watch->line_end++;
    watch->line_start = watch->line_end;
}

/* Moves the unfinished line to a buffer of its own, so that a quiet watch keeps no memory from a large event.
 */
static bool keep_only_unfinished_line(struct watch_decoder *watch, struct problem *problem)
{
    if (watch->line_start == 0)
        return true;
    struct buffer rest = buffer_with_limit(watch->received.limit);
    buffer_append_span(&rest, line_in_hand(watch));
    buffer_free(&watch->received);
    watch->received = rest;
    watch->line_start = 0;
    watch->line_end = rest.size;
    if (!buffer_ok(&rest))
        return problem_no_memory(problem);
    return true;
}

bool watch_decoder_next(struct watch_decoder *watch, size_t *size, struct problem *problem)
{
    *size = 0;
    if (watch->received.fault == BUFFER_NO_MEMORY)
        return problem_no_memory(problem);
    for (;;) {
        bool is_whole = find_line_end(watch);
        struct span line = line_in_hand(watch);
        if (line.size > WATCH_EVENT_LIMIT || watch->received.fault == BUFFER_FULL)
            return problem_too_large(problem, "an event is over the limit of 16 MiB");
        if (!is_whole)
            return keep_only_unfinished_line(watch, problem);
        if (span_trim(line).size > 0)
            break;
        pass_line(watch);
    }
    drop_batch(watch);
    watch->batch = watch->handler->batch_create(watch->context);
    if (!watch->batch)
        return problem_no_memory(problem);
    *size = line_in_hand(watch).size;
    return true;
}

static bool read_error_event(struct watch_decoder *watch, const json_t *status, struct problem *problem)
{
    double code = json_number_value(json_member(status, "code"));
    if (code >= 100 && code <= 999)
        watch->error_status = (long)code;
    return api_status_problem(watch->error_status, problem);
}

static bool read_change(struct watch_decoder *watch, struct span type, const struct secret_object *object,
                        struct problem *problem)
{
    if (object_metadata(object->json, "name").size == 0)
        return problem_set(problem, "an event names no Secret");
    if (span_is(type, "DELETED"))
        return watch->handler->batch_add_deletion(watch->batch, object, problem);
    if (span_is(type, "ADDED") || span_is(type, "MODIFIED"))
        return watch->handler->batch_add(watch->batch, object, problem);
    return problem_set(problem, "an event has an unknown type");
}

static bool read_document(struct watch_decoder *watch, const struct document *document,
                          struct problem *problem)
{
    struct span type = json_text(document->root, "type");
    struct secret_object object = {document, json_member(document->root, "object"), .kind_implied = false};
    if (span_is(type, "ERROR"))
        return read_error_event(watch, object.json, problem);
    if (!secret_handler_takes(watch->handler, object.json, "Secret", "PartialObjectMetadata"))
        return problem_set(problem, "an event is not about a v1 Secret");
    if (span_is(type, "BOOKMARK")) {
        watch->type = WATCH_EVENT_BOOKMARK;
        return resource_version_read(object.json, &watch->version, problem);
    }
    if (!read_change(watch, type, &object, problem))
        return false;
    watch->type = WATCH_EVENT_CHANGE;
    return resource_version_read(object.json, &watch->version, problem);
}

bool watch_decoder_read_event(struct watch_decoder *watch, size_t parse_budget, struct problem *problem)
{
    struct document document;
    watch->type = WATCH_EVENT_NONE;
    bool ok = document_parse_json(&document, line_in_hand(watch), parse_budget, problem);
    if (ok)
        ok = read_document(watch, &document, problem);
    document_free(&document);
    pass_line(watch);
    return ok;
}

bool watch_decoder_apply_event(struct watch_decoder *watch, struct problem *problem)
{
    bool ok = true;
    if (watch->type == WATCH_EVENT_CHANGE)
        ok = watch->handler->apply_event(watch->context, watch->batch, problem);
    drop_batch(watch);
    return ok;
}

bool watch_decoder_check_end(const struct watch_decoder *watch, struct problem *problem)
{
    if (line_in_hand(watch).size > 0)
        return problem_set(problem, "it ended in the middle of an event");
    return true;
}
