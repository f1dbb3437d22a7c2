#include "cache/decode/tree.h"

void document_free(struct document *document)
{
    arena_free(&document->arena);
    document->root = NULL;
    document->repeats = NULL;
}

bool document_out_of_room(const struct document *document, struct problem *problem)
{
    if (!document->arena.over_budget)
        return problem_no_memory(problem);
    return problem_too_large(problem, "too many values: parsing takes more than %zu MiB",
                             document->arena.budget / MIB);
}

unsigned document_line(const struct document *document, const json_t *object, const char *key)
{
    const struct arena *arena = &document->arena;
    if (!key)
        return arena_line_of(arena, object);
    unsigned line = arena_line_of(arena, json_object_get(object, key));
    if (line > 0)
        return line;
    /* jansson shares true, false and null between all trees, but their entry in the object is in the arena.
     */
    line = arena_line_of(arena, json_object_iter_at((json_t *)object, key));
    if (line > 0)
        return line;
    return arena_line_of(arena, object);
}

json_t *json_member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (json_is_null(value))
        return NULL;
    return value;
}

struct span json_span(const json_t *value)
{
    if (!json_is_string(value))
        return SPAN("");
    return (struct span){.data = json_string_value(value), .size = json_string_length(value)};
}

struct span json_text(const json_t *object, const char *key)
{
    return json_span(json_object_get(object, key));
}

/* A failure stays in the buffer, where the caller of json_append checks for it. */
static int append_json_piece(const char *piece, size_t size, void *out)
{
    buffer_append(out, piece, size);
    return 0;
}

void json_append(struct buffer *out, const json_t *value, size_t flags)
{
    if (json_dump_callback(value, append_json_piece, out, flags | JSON_ENCODE_ANY) != 0)
        out->fault = BUFFER_NO_MEMORY;
}
