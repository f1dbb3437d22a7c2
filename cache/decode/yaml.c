/* Builds jansson trees from libyaml's events. An alias shares its anchor's value instead of copying it,
 * and is charged that value's weight, since whoever walks the tree pays for it again. */
#include "cache/decode/parsers.h"

#include "cache/decode/base64.h"
#include "cache/decode/unicode.h"

#include <openssl/crypto.h>
#include <string.h>
#include <yaml.h>

#define ALIAS_ALLOWANCE (16 * MIB)
#define NO_BREAK_SPACE "\xc2\xa0"
#define RETYPE_SPACES "the file has no-break spaces, as if from a web page; retype them"
#define QUOTE_A_STAR "quote a value that starts with *"
#define NO_TAG_DIRECTIVES "%TAG directives are not supported"
enum {
    DEEPEST = 100,
    ALIAS_GROWTH = 10,
    NODE_WEIGHT = 8,
    BUILT_IN_TAG_DIRECTIVES = 2, /* ! and !! */
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct document document;
    json_t *anchors;  /* name: [value, weight, height] */
    unsigned deepest; /* that the value being read has reached, aliases expanded */
    size_t weight;    /* of this file so far, aliases expanded */
    size_t aliased;   /* the aliases' part of that */
    size_t most_aliased;
    struct span text;
    size_t offered; /* of the text, to libyaml */
    struct problem *problem;
};

static json_t *read_value(struct reader *reader, unsigned depth);

static unsigned event_line(const struct reader *reader)
{
    return (unsigned)reader->event.start_mark.line + 1;
}

static void *refuse(struct reader *reader, const char *why)
{
    problem_at(reader->problem, event_line(reader), "invalid YAML: %s", why);
    return NULL;
}

static void *out_of_room(struct reader *reader)
{
    document_out_of_room(&reader->document, reader->problem);
    return NULL;
}

static void forget_event(struct reader *reader)
{
    if (reader->event.type == YAML_SCALAR_EVENT)
        OPENSSL_cleanse(reader->event.data.scalar.value, reader->event.data.scalar.length);
    yaml_event_delete(&reader->event);
}

/* libyaml compares each %TAG with all before it, and copies its prefix for each use, so a file of 1 MiB could
 * take many seconds. It gives no event until it has read them all, so its input is cut off instead. */
static bool has_tag_directives(const yaml_parser_t *parser)
{
    return parser->tag_directives.top - parser->tag_directives.start > BUILT_IN_TAG_DIRECTIVES;
}

static int offer_text(void *context, unsigned char *out, size_t room, size_t *size)
{
    struct reader *reader = context;
    *size = reader->text.size - reader->offered < room ? reader->text.size - reader->offered : room;
    memcpy(out, reader->text.data + reader->offered, *size);
    reader->offered += *size;
    return !has_tag_directives(&reader->parser);
}

/* For the common mistakes that libyaml's own words would not explain. */
static const char *advice(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_READER_ERROR)
        return parser->problem_value == 0 ? "; save the file as UTF-8" : "";
    if (span_is(span_of(parser->context), "while scanning an alias"))
        return "; " QUOTE_A_STAR;
    int next = parser->error == YAML_SCANNER_ERROR ? *parser->buffer.pointer : 0;
    if (next == '\t')
        return "; indent with spaces, not tabs";
    if (next == '`')
        return "; remove the Markdown backticks";
    if (memmem(reader->text.data, reader->text.size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return "; " RETYPE_SPACES;
    return "";
}

/* libyaml's problems are fixed strings that never quote the input. */
static bool report_syntax(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (!parser->problem)
        return problem_no_memory(reader->problem);
    unsigned line = (unsigned)parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR)
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += reader->text.data[i] == '\n';
    if (!parser->context)
        return problem_at(reader->problem, line, "invalid YAML: %s%s", parser->problem, advice(reader));
    return problem_at(reader->problem, line, "invalid YAML: %s, %s from line %zu%s", parser->problem,
                      parser->context, parser->context_mark.line + 1, advice(reader));
}

static bool advance(struct reader *reader)
{
    forget_event(reader);
    bool parsed = yaml_parser_parse(&reader->parser, &reader->event);
    if (has_tag_directives(&reader->parser))
        return refuse(reader, NO_TAG_DIRECTIVES);
    if (!parsed)
        return report_syntax(reader);
    if (!arena_mark_line(&reader->document.arena, event_line(reader)))
        return out_of_room(reader);
    return true;
}

static struct span scalar_text(const struct reader *reader)
{
    return (struct span){(const char *)reader->event.data.scalar.value, reader->event.data.scalar.length};
}

static json_t *binary_scalar(struct reader *reader, struct span text)
{
    if (!base64_valid(text))
        return refuse(reader, "a !!binary value is not base64");
    struct buffer bytes = buffer_with_limit(text.size);
    base64_decode(text, &bytes);
    json_t *value = buffer_ok(&bytes) ? json_stringn_nocheck(buffer_text(&bytes), bytes.size) : NULL;
    buffer_free(&bytes);
    return value ? value : out_of_room(reader);
}

static json_t *read_scalar(struct reader *reader)
{
    struct span text = scalar_text(reader);
    struct span tag = span_of((const char *)reader->event.data.scalar.tag);
    reader->weight += text.size;
    bool resolve = tag.size == 0 && reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (span_take_prefix(&tag, "tag:yaml.org,2002:")) {
        if (span_is(tag, "binary"))
            return binary_scalar(reader, text);
        resolve = !span_is(tag, "str");
    }
    json_t *value = resolve ? yaml_plain_scalar(text) : json_stringn_nocheck(text.data, text.size);
    return value ? value : out_of_room(reader);
}

static bool reach(struct reader *reader, unsigned depth)
{
    if (reader->deepest < depth)
        reader->deepest = depth;
    if (depth > DEEPEST)
        return refuse(reader, "nested more than 100 deep");
    return true;
}

static json_t *read_alias(struct reader *reader, unsigned depth)
{
    json_t *anchor = json_object_get(reader->anchors, (const char *)reader->event.data.alias.anchor);
    if (!anchor)
        return refuse(reader, "an alias names no finished anchor; " QUOTE_A_STAR);
    if (!reach(reader, depth + (unsigned)json_integer_value(json_array_get(anchor, 2))))
        return NULL;
    size_t weight = (size_t)json_integer_value(json_array_get(anchor, 1));
    reader->weight += weight;
    reader->aliased += weight;
    if (reader->aliased <= reader->most_aliased)
        return json_incref(json_array_get(anchor, 0));
    refuse(reader, "aliases expand to 16 MiB more than ten times the file");
    reader->problem->too_large = true;
    return NULL;
}

static json_t *read_sequence(struct reader *reader, unsigned depth)
{
    json_t *array = json_array();
    if (!array)
        return out_of_room(reader);
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return array;
        json_t *item = read_value(reader, depth + 1);
        if (!item)
            return NULL;
        if (json_array_append_new(array, item) != 0)
            return out_of_room(reader);
    }
    return NULL;
}

/* `<<` takes a mapping or a list of them; within a list, the first to name a key wins. */
static bool merge(struct reader *reader, json_t *merged, json_t *source)
{
    bool is_list = json_typeof(source) == JSON_ARRAY;
    for (size_t i = is_list ? json_array_size(source) : 1; i > 0; i--) {
        json_t *mapping = is_list ? json_array_get(source, i - 1) : source;
        if (json_typeof(mapping) != JSON_OBJECT)
            return refuse(reader, "<< needs a mapping, or a list of them");
        if (json_object_update(merged, mapping) != 0)
            return out_of_room(reader);
    }
    return true;
}

/* An escape or !!binary can put any byte into a string. */
static bool is_plain_text(struct span text)
{
    for (size_t at = 0, length; at < text.size; at += length) {
        struct span rest = {text.data + at, text.size - at};
        length = (signed char)rest.data[0] > 0 ? 1 : utf8_decode(rest, &(uint32_t){0});
        if (length == 0)
            return false;
    }
    return true;
}

static json_t *read_key(struct reader *reader, unsigned depth)
{
    /* A key such as `on` or `8080` keeps its spelling. */
    if (reader->event.type == YAML_SCALAR_EVENT)
        reader->event.data.scalar.style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    json_t *key = read_value(reader, depth + 1);
    if (key && (json_typeof(key) != JSON_STRING || !is_plain_text(json_span(key))))
        return refuse(reader, "a key is not plain text");
    /* It would be a key of the outer mapping, and its own would seem empty. */
    struct span name = json_span(key);
    if (span_take_prefix(&name, NO_BREAK_SPACE))
        return refuse(reader, RETYPE_SPACES);
    return key;
}

/* As in kubectl, entries apply in order: a merge overrides the keys above it, and yields to those below.
 * *written is made at the first merge, to tell the keys that were typed from those that were merged. */
static bool read_entry(struct reader *reader, json_t *object, json_t **written, unsigned depth)
{
    json_t *key = read_key(reader, depth);
    if (!key)
        return false;
    struct span name = json_span(key);
    if (json_object_get(*written ? *written : object, name.data))
        return refuse(reader, "a key is given twice");
    json_t *value = advance(reader) ? read_value(reader, depth + 1) : NULL;
    if (!value)
        return false;
    if (span_is(name, "<<")) {
        if (!*written && (!(*written = json_object()) || json_object_update(*written, object) != 0))
            return out_of_room(reader);
        return merge(reader, object, value);
    }
    if (json_object_set_new_nocheck(object, name.data, value) != 0 ||
        (*written && json_object_set_new_nocheck(*written, name.data, json_null()) != 0))
        return out_of_room(reader);
    return true;
}

static json_t *read_mapping(struct reader *reader, unsigned depth)
{
    json_t *object = json_object();
    json_t *written = NULL;
    if (!object)
        return out_of_room(reader);
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return object;
        if (!read_entry(reader, object, &written, depth))
            return NULL;
    }
    return NULL;
}

static const char *event_anchor(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    return (const char *)(event->type == YAML_MAPPING_START_EVENT ? event->data.mapping_start.anchor
                                                                  : event->data.sequence_start.anchor);
}

static json_t *read_value(struct reader *reader, unsigned depth)
{
    yaml_event_type_t type = reader->event.type;
    if (type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    unsigned deepest_before = reader->deepest;
    reader->deepest = 0;
    if (!reach(reader, depth + (type != YAML_SCALAR_EVENT)))
        return NULL;

    const char *anchor = event_anchor(&reader->event);
    json_t *name = anchor ? json_string_nocheck(anchor) : NULL;
    if (anchor && !name)
        return out_of_room(reader);
    size_t weight_before = reader->weight;
    reader->weight += NODE_WEIGHT;
    json_t *value = type == YAML_SCALAR_EVENT          ? read_scalar(reader)
                    : type == YAML_MAPPING_START_EVENT ? read_mapping(reader, depth)
                                                       : read_sequence(reader, depth);
    unsigned height = reader->deepest - depth;
    if (reader->deepest < deepest_before)
        reader->deepest = deepest_before;
    if (!value || !name)
        return value;
    json_t *entry = json_pack("[OIi]", value, (json_int_t)(reader->weight - weight_before), (int)height);
    if (json_object_set_new_nocheck(reader->anchors, json_string_value(name), entry) != 0)
        return out_of_room(reader);
    return value;
}

static bool read_document(struct reader *reader)
{
    arena_enter(&reader->document.arena);
    reader->anchors = json_object();
    if (!reader->anchors)
        out_of_room(reader);
    else if (advance(reader))
        reader->document.root = read_value(reader, 0);
    arena_leave();
    return reader->document.root && advance(reader);
}

static bool read_stream(struct reader *reader, document_visitor *visit, void *context)
{
    if (!advance(reader))
        return false;
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.data.document_start.tag_directives.start)
            return refuse(reader, NO_TAG_DIRECTIVES);
        if (!read_document(reader))
            return false;
        if (reader->document.root != json_null() && !visit(context, &reader->document, reader->problem))
            return false;
        document_free(&reader->document);
    }
    return false;
}

bool yaml_each(struct span text, size_t budget, document_visitor *visit, void *context,
               struct problem *problem)
{
    struct reader reader = {.document.arena = arena_with_budget(budget),
                            .most_aliased = ALIAS_ALLOWANCE + ALIAS_GROWTH * text.size,
                            .text = text,
                            .problem = problem};
    yaml_parser_t *parser = &reader.parser;
    if (!yaml_parser_initialize(parser))
        return problem_no_memory(problem);
    yaml_parser_set_input(parser, offer_text, &reader);
    bool ok = read_stream(&reader, visit, context);
    forget_event(&reader);
    document_free(&reader.document);
    OPENSSL_cleanse(parser->raw_buffer.start, (size_t)(parser->raw_buffer.end - parser->raw_buffer.start));
    OPENSSL_cleanse(parser->buffer.start, (size_t)(parser->buffer.end - parser->buffer.start));
    yaml_parser_delete(parser);
    return ok;
}
