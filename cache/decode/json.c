#include "cache/decode/parsers.h"

#include <string.h>

/* Integers are read as reals, so that a huge one in a field that we ignore fails nothing. */
#define PARSE_FLAGS (JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL)

/* A file's JSON is fed to jansson a line at a time, so that each value is marked with its line. */
struct line_feed {
    struct span rest;
    unsigned line;
    struct arena *arena;
};

static size_t feed_line(void *out, size_t room, void *context)
{
    struct line_feed *feed = context;
    size_t size = feed->rest.size < room ? feed->rest.size : room;
    const char *end = memchr(feed->rest.data, '\n', size);
    if (end)
        size = (size_t)(end - feed->rest.data) + 1;
    if (!arena_mark_line(feed->arena, feed->line))
        longjmp(*feed->arena->escape, 1);
    memcpy(out, feed->rest.data, size);
    feed->rest = (struct span){feed->rest.data + size, feed->rest.size - size};
    feed->line += end != NULL;
    return size;
}

/* jansson's lexer ignores a failed allocation and then reads past its buffer, so it must never see one.
 * Jumping out instead leaks nothing, since the arena owns all that the parser holds. */
static bool load_within_arena(struct document *document, struct span text, unsigned first_line,
                              json_error_t *error)
{
    jmp_buf escape;
    if (setjmp(escape) != 0)
        return false;
    document->arena.escape = &escape;
    if (first_line == 0) {
        document->root = json_loadb(text.data, text.size, PARSE_FLAGS, error);
    } else {
        struct line_feed feed = {text, first_line, &document->arena};
        document->root = json_load_callback(feed_line, &feed, PARSE_FLAGS | JSON_DISABLE_EOF_CHECK, error);
    }
    document->arena.escape = NULL;
    return true;
}

/* jansson's own text quotes the input. */
static const char *describe(const json_error_t *error)
{
    switch (json_error_code(error)) {
    case json_error_stack_overflow:
        return "nested more than 2048 deep";
    case json_error_invalid_utf8:
        return "not UTF-8";
    case json_error_premature_end_of_input:
        return "it ends too soon";
    case json_error_duplicate_key:
        return "a key is given twice";
    default:
        return "bad syntax";
    }
}

/* first_line is 0 for a value off the wire, which has no line numbers and nothing after it. */
static bool parse(struct document *document, struct span text, size_t budget, unsigned first_line,
                  json_error_t *error, struct problem *problem)
{
    *document = (struct document){.arena = arena_with_budget(budget)};
    arena_enter(&document->arena);
    bool had_room = load_within_arena(document, text, first_line, error);
    arena_leave();
    document->arena.escape = NULL;
    if (!had_room)
        return document_out_of_room(document, problem);
    if (document->root)
        return true;
    if (first_line == 0)
        return problem_set(problem, "invalid JSON at byte %d: %s", error->position, describe(error));
    return problem_at(problem, first_line + (unsigned)error->line - 1, "invalid JSON: %s", describe(error));
}

bool document_parse_json(struct document *document, struct span text, size_t budget, struct problem *problem)
{
    json_error_t error;
    return parse(document, text, budget, 0, &error, problem);
}

static void skip(struct span *text, size_t size, unsigned *line)
{
    for (size_t i = 0; i < size; i++)
        *line += text->data[i] == '\n';
    *text = (struct span){text->data + size, text->size - size};
}

/* Only the YAML parser can say whether more than JSON follows: a comment, or "---". */
static bool starts_json(struct span rest)
{
    rest = span_trim(rest);
    return rest.size == 0 || rest.data[0] == '{';
}

bool json_each(struct span text, size_t budget, document_visitor *visit, void *context, bool *is_json,
               struct problem *problem)
{
    unsigned line = 1;
    bool ok = true;
    struct span content = span_trim(text);
    for (bool first = true; ok && text.data < content.data + content.size; first = false) {
        struct document document;
        json_error_t error = {0};
        ok = parse(&document, text, budget, line, &error, problem);
        if (ok)
            skip(&text, (size_t)error.position, &line);
        if (first)
            *is_json = ok ? starts_json(text) : problem->too_large || problem->no_memory;
        ok = ok && *is_json && visit(context, &document, problem);
        document_free(&document);
    }
    return ok;
}
