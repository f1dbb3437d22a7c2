#include "cache/decode/json.h"

#include <string.h>

/* Integers are read as reals, so that a huge one in a field that we ignore fails nothing. */
#define PARSE_FLAGS (JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL)

/* The input and output of one call of jansson's parser. */
struct json_parse {
    struct document *document;
    struct span unread;
    unsigned line; /* where unread starts, for a file */
    json_error_t error;
};

/* jansson's own text would quote the input. */
static const char *describe_json_error(const json_error_t *error)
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

static void load_whole_text(void *context)
{
    struct json_parse *parse = context;
    parse->document->root = json_loadb(parse->unread.data, parse->unread.size, PARSE_FLAGS, &parse->error);
}

bool document_parse_json(struct document *document, struct span text, size_t budget, struct problem *problem)
{
    *document = (struct document){.arena = arena_with_budget(budget)};
    struct json_parse parse = {.document = document, .unread = text};
    if (!arena_run_parser(&document->arena, load_whole_text, &parse))
        return document_out_of_room(document, problem);
    if (!document->root)
        return problem_set(problem, "invalid JSON at byte %d: %s", parse.error.position,
                           describe_json_error(&parse.error));
    return true;
}

static void skip_counting_lines(struct span *text, size_t size, unsigned *line)
{
    for (size_t i = 0; i < size; i++)
        if (text->data[i] == '\n')
            (*line)++;
    text->data += size;
    text->size -= size;
}

/* Gives jansson at most one line at a time, so that each value is marked with its line. */
static size_t read_json_line(void *out, size_t room, void *context)
{
    struct json_parse *parse = context;
    if (!arena_mark_line(&parse->document->arena, parse->line))
        return (size_t)-1;
    size_t size = parse->unread.size;
    if (size > room)
        size = room;
    const char *newline = memchr(parse->unread.data, '\n', size);
    if (newline)
        size = (size_t)(newline - parse->unread.data) + 1;
    memcpy(out, parse->unread.data, size);
    skip_counting_lines(&parse->unread, size, &parse->line);
    return size;
}

static void load_line_by_line(void *context)
{
    struct json_parse *parse = context;
    parse->document->root =
        json_load_callback(read_json_line, parse, PARSE_FLAGS | JSON_DISABLE_EOF_CHECK, &parse->error);
}

/* Parses the value that starts *text into an empty document, and moves *text and *line past it. */
static bool take_json_value(struct document *document, struct span *text, unsigned *line,
                            struct problem *problem)
{
    struct json_parse parse = {.document = document, .unread = *text, .line = *line};
    if (!arena_run_parser(&document->arena, load_line_by_line, &parse))
        return document_out_of_room(document, problem);
    /* jansson takes a failure of read_json_line for the end of the input. */
    if (!buffer_ok(&document->arena.lines))
        return document_out_of_room(document, problem);
    if (!document->root)
        return problem_at(problem, *line + (unsigned)parse.error.line - 1, "invalid JSON: %s",
                          describe_json_error(&parse.error));
    /* On success, position is the number of bytes that the value took. */
    skip_counting_lines(text, (size_t)parse.error.position, line);
    return true;
}

static bool starts_with_brace(struct span text)
{
    struct span content = span_trim(text);
    return span_take_prefix(&content, "{");
}

enum json_file_result json_each(struct span text, size_t budget, document_visitor *visit, void *context,
                                struct problem *problem)
{
    if (!starts_with_brace(text))
        return JSON_FILE_NOT_JSON;
    struct span content = span_trim(text);
    const char *content_end = content.data + content.size;
    struct document document = {.arena = arena_with_budget(budget)};
    enum json_file_result result = JSON_FILE_FAILED;
    unsigned line = 1;

    /* The first value decides whether the file is JSON. Running out of room says nothing about that. */
    if (!take_json_value(&document, &text, &line, problem)) {
        if (!problem->too_large && !problem->no_memory)
            result = JSON_FILE_NOT_JSON;
        goto out;
    }
    /* Anything after it but another object, such as a comment or "---", is for the YAML parser. */
    if (text.data < content_end && !starts_with_brace(text)) {
        result = JSON_FILE_NOT_JSON;
        goto out;
    }
    if (!visit(context, &document, problem))
        goto out;

    while (text.data < content_end) {
        document_free(&document);
        if (!take_json_value(&document, &text, &line, problem))
            goto out;
        if (!visit(context, &document, problem))
            goto out;
    }
    result = JSON_FILE_READ;
out:
    document_free(&document);
    return result;
}
