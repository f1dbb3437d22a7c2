#include "cache/kube/feed.h"

#include <string.h>

#define HEAD_LIMIT (1 * KIB)
#define PARSE_BUDGET (128 * MIB)
#define VERSION_LIMIT (1 * KIB)
#define CONTINUE_LIMIT (16 * KIB)

struct feed feed_for(const struct sink *sink, void *context)
{
    return (struct feed){.sink = sink,
                         .context = context,
                         .pending = buffer_with_limit(FEED_PAGE_LIMIT),
                         .version = buffer_with_limit(VERSION_LIMIT),
                         .next_page = buffer_with_limit(CONTINUE_LIMIT)};
}

void feed_reset(struct feed *feed)
{
    feed->sink->list_reset(feed->context);
    buffer_free(&feed->pending);
    buffer_free(&feed->version);
    buffer_free(&feed->next_page);
    feed->page_too_large = false;
}

bool feed_refusal(long status, struct problem *problem)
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
        {429, "Too Many Requests: the API server is starting or overloaded"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (refusals[i].status == status)
            return problem_set(problem, "%ld %s", status, refusals[i].meaning);
    return problem_set(problem, "status %ld from the API server", status);
}

static bool keep_text(struct buffer *out, struct span text, struct problem *problem)
{
    buffer_truncate(out, 0);
    buffer_append_span(out, text);
    if (out->fault == BUFFER_FULL)
        return problem_set(problem, "a resourceVersion or continue token is absurdly long");
    return buffer_ok(out) || problem_no_memory(problem);
}

static bool keep_version(struct feed *feed, const json_t *object, struct problem *problem)
{
    struct span version = object_metadata(object, "resourceVersion");
    return version.size > 0 ? keep_text(&feed->version, version, problem)
                            : problem_set(problem, "the reply has no resourceVersion");
}

bool feed_page_bytes(struct feed *feed, struct span bytes, struct problem *problem)
{
    buffer_append_span(&feed->pending, bytes);
    feed->page_too_large = feed->pending.fault == BUFFER_FULL;
    if (feed->page_too_large)
        return problem_too_large(problem, "a page is over the limit of 32 MiB");
    return buffer_ok(&feed->pending) || problem_no_memory(problem);
}

static bool read_page(struct feed *feed, const struct document *document, struct problem *problem)
{
    const json_t *list = document->root;
    const json_t *items = json_object_get(list, "items");
    const json_t *next = json_member(json_member(list, "metadata"), "continue");
    if (!object_is_core(list, "SecretList") || !(json_is_array(items) || json_is_null(items)) ||
        (next && !json_is_string(next)))
        return problem_set(problem, "the reply is not a v1 SecretList; check the server URL");
    if (feed->next_page.size > 0 && span_equal(json_span(next), buffer_span(&feed->next_page)))
        return problem_set(problem, "the server gives the same page again");
    for (size_t i = 0; i < json_array_size(items); i++) {
        struct secret_object item = {document, json_array_get(items, i), true};
        if (!feed->sink->list_item(feed->context, &item, problem))
            return false;
    }
    /* The first page's version: if later pages are newer, the watch repeats changes rather than miss any. */
    return (feed->next_page.size > 0 || keep_version(feed, list, problem)) &&
           keep_text(&feed->next_page, json_span(next), problem);
}

static bool parse_and_read_page(struct feed *feed, struct span page, struct problem *problem)
{
    struct document document;
    bool parsed = document_parse_json(&document, page, PARSE_BUDGET, problem);
    feed->page_too_large = !parsed && problem->too_large;
    bool ok = parsed && read_page(feed, &document, problem);
    document_free(&document);
    return ok;
}

/* Where the page is a whole list that ends with its items: reads what comes before them, as a list with none,
 * and fingerprints the rest. That the head can be closed so proves that it was cut at the top level. */
static bool read_head_alone(struct feed *feed, struct span page, struct fingerprint *items)
{
    struct span key = SPAN("\"items\":[");
    const char *found =
        memmem(page.data, page.size < HEAD_LIMIT ? page.size : HEAD_LIMIT, key.data, key.size);
    if (!found || feed->next_page.size > 0 || !feed->sink->list_unchanged)
        return false;
    size_t size = (size_t)(found - page.data) + key.size;
    char head[HEAD_LIMIT + sizeof "]}"];
    memcpy(mempcpy(head, page.data, size), "]}", sizeof "]}");
    struct problem problem; /* the whole page is read next, and that reports it */
    bool is_whole =
        parse_and_read_page(feed, (struct span){head, size + 2}, &problem) && feed->next_page.size == 0;
    buffer_free(&feed->next_page);
    return is_whole && fingerprint_of((struct span){page.data + size, page.size - size}, items);
}

/* Most planned relists find nothing new, and parsing them would be most of an idle fleet's CPU. */
bool feed_page_end(struct feed *feed, struct problem *problem)
{
    struct span page = buffer_span(&feed->pending);
    struct fingerprint items = {0};
    bool has_fingerprint = read_head_alone(feed, page, &items);
    bool ok = has_fingerprint && feed->holds_items && fingerprint_equal(&items, &feed->items);
    if (ok)
        feed->sink->list_unchanged(feed->context);
    else
        ok = parse_and_read_page(feed, page, problem) &&
             (feed->next_page.size > 0 || feed->sink->list_finish(feed->context, problem));
    feed->holds_items = ok && has_fingerprint;
    feed->items = items;
    buffer_free(&feed->pending);
    return ok;
}

static bool apply_event(struct feed *feed, const struct document *document, struct problem *problem)
{
    struct span type = json_text(document->root, "type");
    struct secret_object object = {document, json_member(document->root, "object"), false};
    if (span_is(type, "ERROR")) {
        double code = json_number_value(json_member(object.json, "code"));
        return feed_refusal(code >= 100 && code <= 999 ? (long)code : 0, problem);
    }
    if (!object_is_core(object.json, "Secret"))
        return problem_set(problem, "an event is not about a v1 Secret");
    if (span_is(type, "BOOKMARK"))
        return keep_version(feed, object.json, problem);
    if (object_metadata(object.json, "name").size == 0)
        return problem_set(problem, "an event names no Secret");
    feed->holds_items = false;
    if (span_is(type, "DELETED"))
        feed->sink->remove(feed->context, &object);
    else if (!span_is(type, "ADDED") && !span_is(type, "MODIFIED"))
        return problem_set(problem, "an event has an unknown type");
    else if (!feed->sink->update(feed->context, &object, problem))
        return false;
    return keep_version(feed, object.json, problem);
}

static bool read_event(struct feed *feed, size_t *events, struct problem *problem)
{
    struct document document = {0};
    struct span line = span_trim(buffer_span(&feed->pending));
    bool ok = line.size == 0 || (document_parse_json(&document, line, PARSE_BUDGET, problem) &&
                                 apply_event(feed, &document, problem));
    *events += ok && line.size > 0;
    document_free(&document);
    buffer_free(&feed->pending);
    return ok;
}

bool feed_watch_bytes(struct feed *feed, struct span bytes, size_t *events, struct problem *problem)
{
    struct span piece;
    for (struct splitter lines = span_split(bytes, '\n'); splitter_next(&lines, &piece);) {
        if (feed->pending.size + piece.size > FEED_EVENT_LIMIT)
            return problem_too_large(problem, "an event is over the limit of 16 MiB");
        buffer_append_span(&feed->pending, piece);
        if (!buffer_ok(&feed->pending))
            return problem_no_memory(problem);
        if (!lines.done && !read_event(feed, events, problem))
            return false;
    }
    return true;
}

bool feed_watch_end(struct feed *feed, struct problem *problem)
{
    return feed->pending.size == 0 || problem_set(problem, "it ended in the middle of an event");
}
