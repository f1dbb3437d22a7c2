/* Builds jansson trees from libyaml's events. Every value is in the document's arena, so a failure needs no
 * cleanup. Each read_ function starts at the first event of its value and stops at the last.
 *
 * An alias shares its anchor's value instead of copying it. Whoever walks the tree still visits that value
 * once for each alias, so the limits on size and depth count aliases as if they were expanded. */
#include "cache/decode/yaml.h"

#include "cache/decode/base64.h"
#include "cache/decode/repeated_keys.h"
#include "cache/decode/unicode.h"
#include "cache/decode/yaml_scalar.h"
#include "cache/decode/yaml_stream.h"

/* Aliases may expand to ALIAS_ALLOWANCE plus ALIAS_GROWTH times the file. */
#define ALIAS_ALLOWANCE (16 * MIB)
enum {
    ALIAS_GROWTH = 10,
    NODE_SIZE = 8, /* what each value counts for, besides its text */
};

/* An anchor is stored as a jansson array, so that it is charged to the arena. These are its items. */
enum {
    ANCHOR_VALUE,
    ANCHOR_EXPANDED_SIZE,
    ANCHOR_HEIGHT, /* how many levels the value nests */
};

struct yaml_reader {
    struct yaml_stream stream;
    struct document document;
    json_t *anchors;      /* this document's, by name */
    unsigned deepest;     /* the greatest depth within the value being read */
    size_t expanded_size; /* of the file so far */
    size_t aliased_size;  /* the part of expanded_size that comes from aliases */
    size_t aliased_limit;
    struct problem *problem;
};

enum node_role {
    ROLE_VALUE,
    ROLE_KEY,
};

/* Returns NULL, and sets the problem, on failure. So do the other functions that return a value. */
static json_t *read_node(struct yaml_reader *reader, unsigned depth, enum node_role role);

static unsigned event_line(const struct yaml_reader *reader)
{
    return (unsigned)reader->stream.event.start_mark.line + 1;
}

/* These two set the problem. Their NULL serves both as a failed value and as false. */
static void *refuse_yaml(struct yaml_reader *reader, const char *why)
{
    problem_at(reader->problem, event_line(reader), "invalid YAML: %s", why);
    return NULL;
}

static void *refuse_for_room(struct yaml_reader *reader)
{
    document_out_of_room(&reader->document, reader->problem);
    return NULL;
}

static bool next_yaml_event(struct yaml_reader *reader)
{
    if (!yaml_stream_next(&reader->stream, reader->problem))
        return false;
    if (!arena_mark_line(&reader->document.arena, event_line(reader)))
        return refuse_for_room(reader);
    return true;
}

static bool record_depth(struct yaml_reader *reader, unsigned depth)
{
    if (depth > YAML_DEEPEST)
        return refuse_yaml(reader, "nested more than 100 deep");
    if (reader->deepest < depth)
        reader->deepest = depth;
    return true;
}

static json_t *decode_binary_scalar(struct yaml_reader *reader, struct span text)
{
    if (!base64_valid(text))
        return refuse_yaml(reader, "a !!binary value is not base64");
    struct buffer bytes = buffer_with_limit(text.size);
    base64_decode(text, &bytes);
    json_t *value = NULL;
    if (buffer_ok(&bytes))
        value = json_stringn_nocheck(buffer_text(&bytes), bytes.size);
    buffer_free(&bytes);
    if (!value)
        return refuse_for_room(reader);
    return value;
}

/* Whether the scalar is a string even if it looks like a number, a boolean or null. */
static bool is_always_string(const yaml_event_t *event, enum node_role role)
{
    struct span tag = span_of((const char *)event->data.scalar.tag);
    if (span_take_prefix(&tag, "tag:yaml.org,2002:"))
        return span_is(tag, "str");
    if (tag.size > 0)
        return true;
    /* A key such as `on` or `8080` keeps its spelling. */
    if (role == ROLE_KEY)
        return true;
    return event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
}

static json_t *read_scalar(struct yaml_reader *reader, enum node_role role)
{
    const yaml_event_t *event = &reader->stream.event;
    struct span text = {.data = (const char *)event->data.scalar.value, .size = event->data.scalar.length};
    reader->expanded_size += text.size;
    if (span_is(span_of((const char *)event->data.scalar.tag), "tag:yaml.org,2002:binary"))
        return decode_binary_scalar(reader, text);
    json_t *value;
    if (is_always_string(event, role))
        value = json_stringn_nocheck(text.data, text.size);
    else
        value = yaml_plain_scalar(text);
    if (!value)
        return refuse_for_room(reader);
    return value;
}

static json_t *read_alias(struct yaml_reader *reader, unsigned depth)
{
    json_t *anchor = json_object_get(reader->anchors, (const char *)reader->stream.event.data.alias.anchor);
    if (!anchor)
        return refuse_yaml(reader, "an alias names no finished anchor; " ADVICE_QUOTE_A_STAR);
    unsigned height = (unsigned)json_integer_value(json_array_get(anchor, ANCHOR_HEIGHT));
    if (!record_depth(reader, depth + height))
        return NULL;
    size_t size = (size_t)json_integer_value(json_array_get(anchor, ANCHOR_EXPANDED_SIZE));
    reader->expanded_size += size;
    reader->aliased_size += size;
    if (reader->aliased_size > reader->aliased_limit) {
        refuse_yaml(reader, "aliases expand to 16 MiB more than ten times the file");
        reader->problem->too_large = true;
        return NULL;
    }
    return json_incref(json_array_get(anchor, ANCHOR_VALUE));
}

static json_t *read_sequence(struct yaml_reader *reader, unsigned depth)
{
    if (!record_depth(reader, depth + 1))
        return NULL;
    json_t *array = json_array();
    if (!array)
        return refuse_for_room(reader);
    while (next_yaml_event(reader)) {
        if (reader->stream.event.type == YAML_SEQUENCE_END_EVENT)
            return array;
        json_t *item = read_node(reader, depth + 1, ROLE_VALUE);
        if (!item)
            return NULL;
        if (!repeated_keys_inherit(&reader->document, array, item))
            return refuse_for_room(reader);
        if (json_array_append_new(array, item) != 0)
            return refuse_for_room(reader);
    }
    return NULL;
}

/* A mapping that is being read. */
struct yaml_mapping {
    json_t *object;
    json_t *own_keys; /* those that no merge brought in; NULL until the first merge, when all are its own */
};

static bool merge_one_mapping(struct yaml_reader *reader, json_t *object, json_t *source)
{
    if (json_typeof(source) != JSON_OBJECT)
        return refuse_yaml(reader, "<< needs a mapping, or a list of them");
    if (json_object_update(object, source) != 0)
        return refuse_for_room(reader);
    return true;
}

/* Applies `<<: source`. As in kubectl, a merge overrides the keys above it, and those below override it. */
static bool merge_into_mapping(struct yaml_reader *reader, struct yaml_mapping *mapping, json_t *source)
{
    if (!mapping->own_keys) {
        mapping->own_keys = json_object();
        if (!mapping->own_keys)
            return refuse_for_room(reader);
        if (json_object_update(mapping->own_keys, mapping->object) != 0)
            return refuse_for_room(reader);
    }
    if (json_typeof(source) != JSON_ARRAY)
        return merge_one_mapping(reader, mapping->object, source);
    /* In a list, the first mapping to name a key wins, so it is applied last. */
    for (size_t i = json_array_size(source); i > 0; i--)
        if (!merge_one_mapping(reader, mapping->object, json_array_get(source, i - 1)))
            return false;
    return true;
}

static bool has_own_key(const struct yaml_mapping *mapping, const char *name)
{
    if (mapping->own_keys)
        return json_object_get(mapping->own_keys, name) != NULL;
    return json_object_get(mapping->object, name) != NULL;
}

/* An escape or !!binary can put any byte into a string. */
static bool is_plain_text(const json_t *key)
{
    if (json_typeof(key) != JSON_STRING)
        return false;
    if (span_contains(json_span(key), '\0'))
        return false;
    return utf8_is_valid(json_span(key));
}

static json_t *read_mapping_key(struct yaml_reader *reader, unsigned depth)
{
    json_t *key = read_node(reader, depth, ROLE_KEY);
    if (!key)
        return NULL;
    if (!is_plain_text(key))
        return refuse_yaml(reader, "a key is not plain text");
    /* No-break spaces don't indent, so this key would silently land in the outer mapping. */
    struct span name = json_span(key);
    if (span_take_prefix(&name, NO_BREAK_SPACE))
        return refuse_yaml(reader, ADVICE_RETYPE_SPACES);
    return key;
}

static bool read_mapping_entry(struct yaml_reader *reader, struct yaml_mapping *mapping, unsigned depth)
{
    json_t *key = read_mapping_key(reader, depth);
    if (!key)
        return false;
    const char *name = json_string_value(key);
    if (has_own_key(mapping, name)) {
        if (!repeated_keys_add(&reader->document, mapping->object, name, event_line(reader)))
            return refuse_for_room(reader);
    }

    if (!next_yaml_event(reader))
        return false;
    json_t *value = read_node(reader, depth, ROLE_VALUE);
    if (!value)
        return false;
    if (!repeated_keys_inherit(&reader->document, mapping->object, value))
        return refuse_for_room(reader);

    if (span_is(json_span(key), "<<"))
        return merge_into_mapping(reader, mapping, value);
    if (json_object_set_new_nocheck(mapping->object, name, value) != 0)
        return refuse_for_room(reader);
    if (!mapping->own_keys)
        return true;
    if (json_object_set_new_nocheck(mapping->own_keys, name, json_null()) != 0)
        return refuse_for_room(reader);
    return true;
}

static json_t *read_mapping(struct yaml_reader *reader, unsigned depth)
{
    if (!record_depth(reader, depth + 1))
        return NULL;
    struct yaml_mapping mapping = {.object = json_object()};
    if (!mapping.object)
        return refuse_for_room(reader);
    while (next_yaml_event(reader)) {
        if (reader->stream.event.type == YAML_MAPPING_END_EVENT)
            return mapping.object;
        if (!read_mapping_entry(reader, &mapping, depth + 1))
            return NULL;
    }
    return NULL;
}

static json_t *read_node_content(struct yaml_reader *reader, unsigned depth, enum node_role role)
{
    reader->expanded_size += NODE_SIZE;
    if (reader->stream.event.type == YAML_SCALAR_EVENT)
        return read_scalar(reader, role);
    if (reader->stream.event.type == YAML_MAPPING_START_EVENT)
        return read_mapping(reader, depth);
    return read_sequence(reader, depth);
}

/* Reads a node, and remembers its value, size and height for later aliases. */
static json_t *read_anchored_node(struct yaml_reader *reader, const char *anchor_name, unsigned depth,
                                  enum node_role role)
{
    /* The name is copied because the next event frees it. */
    json_t *name = json_string_nocheck(anchor_name);
    if (!name)
        return refuse_for_room(reader);

    size_t size_before = reader->expanded_size;
    unsigned deepest_before = reader->deepest;
    reader->deepest = depth;
    json_t *value = read_node_content(reader, depth, role);
    if (!value)
        return NULL;
    size_t size = reader->expanded_size - size_before;
    unsigned height = reader->deepest - depth;
    if (reader->deepest < deepest_before)
        reader->deepest = deepest_before;

    json_t *anchor = json_pack("[OIi]", value, (json_int_t)size, (int)height);
    if (!anchor)
        return refuse_for_room(reader);
    if (json_object_set_new_nocheck(reader->anchors, json_string_value(name), anchor) != 0)
        return refuse_for_room(reader);
    return value;
}

static const char *anchor_of_event(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    if (event->type == YAML_MAPPING_START_EVENT)
        return (const char *)event->data.mapping_start.anchor;
    return (const char *)event->data.sequence_start.anchor;
}

/* depth is the number of mappings and sequences around the node. */
static json_t *read_node(struct yaml_reader *reader, unsigned depth, enum node_role role)
{
    if (reader->stream.event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    const char *anchor_name = anchor_of_event(&reader->stream.event);
    if (anchor_name)
        return read_anchored_node(reader, anchor_name, depth, role);
    return read_node_content(reader, depth, role);
}

static json_t *read_root_node(struct yaml_reader *reader)
{
    reader->anchors = json_object();
    if (!reader->anchors)
        return refuse_for_room(reader);
    if (!next_yaml_event(reader))
        return NULL;
    return read_node(reader, 0, ROLE_VALUE);
}

static bool read_yaml_document(struct yaml_reader *reader)
{
    arena_enter(&reader->document.arena);
    reader->document.root = read_root_node(reader);
    arena_leave();
    if (!reader->document.root)
        return false;
    /* This event is the end of the document. */
    return next_yaml_event(reader);
}

static bool visit_yaml_documents(struct yaml_reader *reader, document_visitor *visit, void *context)
{
    /* This event is the start of the stream. */
    if (!next_yaml_event(reader))
        return false;
    while (next_yaml_event(reader)) {
        if (reader->stream.event.type == YAML_STREAM_END_EVENT)
            return true;
        if (!read_yaml_document(reader))
            return false;
        bool is_empty = reader->document.root == json_null();
        if (!is_empty) {
            if (!visit(context, &reader->document, reader->problem))
                return false;
        }
        document_free(&reader->document);
    }
    return false;
}

bool yaml_each(struct span text, size_t budget, document_visitor *visit, void *context,
               struct problem *problem)
{
    struct yaml_reader reader = {
        .document.arena = arena_with_budget(budget),
        .aliased_limit = ALIAS_ALLOWANCE + ALIAS_GROWTH * text.size,
        .problem = problem,
    };
    if (!yaml_stream_open(&reader.stream, text, problem))
        return false;
    bool ok = visit_yaml_documents(&reader, visit, context);
    document_free(&reader.document);
    yaml_stream_close(&reader.stream);
    return ok;
}
