#include "cache/decode/document.h"

#include "cache/decode/parsers.h"
#include "cache/decode/unicode.h"

#define CONFIGURATION_BUDGET (64 * MIB)

void document_free(struct document *document)
{
    arena_free(&document->arena);
    document->root = NULL;
}

bool document_out_of_room(const struct document *document, struct problem *problem)
{
    if (!document->arena.over_budget)
        return problem_no_memory(problem);
    return problem_too_large(problem, "too many values: parsing takes more than %zu MiB",
                             document->arena.budget / MIB);
}

bool document_each(struct span text, size_t budget, document_visitor *visit, void *context,
                   struct problem *problem)
{
    span_take_prefix(&text, BYTE_ORDER_MARK);
    struct span start = span_trim(text);
    if (span_take_prefix(&start, "{")) {
        /* libyaml can't read all JSON (surrogate pairs, several values), nor jansson YAML's flow style. */
        bool is_json = true;
        bool done = json_each(text, budget, visit, context, &is_json, problem);
        if (is_json)
            return done;
    }
    return yaml_each(text, budget, visit, context, problem);
}

struct only_visit {
    document_visitor *visit;
    void *context;
    bool seen;
};

static bool visit_only(void *context, const struct document *document, struct problem *problem)
{
    struct only_visit *only = context;
    unsigned line = document_line(document, document->root, NULL);
    if (only->seen)
        return problem_at(problem, line, "a second document starts here, and the file may hold only one");
    only->seen = true;
    if (json_typeof(document->root) != JSON_OBJECT)
        return problem_at(problem, line, "expected keys and values");
    return only->visit(only->context, document, problem);
}

bool document_only(struct span text, document_visitor *visit, void *context, struct problem *problem)
{
    struct only_visit only = {visit, context, false};
    if (!document_each(text, CONFIGURATION_BUDGET, visit_only, &only, problem))
        return false;
    if (!only.seen)
        return problem_set(problem, "the file holds nothing but comments or white space");
    return true;
}

unsigned document_line(const struct document *document, const json_t *object, const char *key)
{
    unsigned line = 0;
    if (key) {
        line = arena_line_of(&document->arena, json_object_get(object, key));
        /* true, false and null are shared constants, but their entry in the object is the arena's. */
        if (line == 0)
            line = arena_line_of(&document->arena, json_object_iter_at((json_t *)object, key));
    }
    return line > 0 ? line : arena_line_of(&document->arena, object);
}

json_t *json_member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

struct span json_span(const json_t *value)
{
    return json_is_string(value) ? (struct span){json_string_value(value), json_string_length(value)}
                                 : SPAN("");
}

struct span json_text(const json_t *object, const char *key)
{
    return json_span(json_object_get(object, key));
}

static int append_piece(const char *piece, size_t size, void *out)
{
    buffer_append(out, piece, size);
    return 0;
}

void json_append(struct buffer *out, const json_t *value, size_t flags)
{
    if (json_dump_callback(value, append_piece, out, flags | JSON_ENCODE_ANY) != 0)
        out->fault = BUFFER_NO_MEMORY;
}
