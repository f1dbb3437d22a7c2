#include "cache/decode/secret_object.h"

#include "auth/base/instant.h"
#include "auth/base/printable.h"
#include "cache/decode/base64.h"

bool object_is_core(const json_t *object, const char *kind)
{
    if (!span_is(json_text(object, "apiVersion"), "v1"))
        return false;
    return span_is(json_text(object, "kind"), kind);
}

struct span object_metadata(const json_t *object, const char *key)
{
    return json_text(json_member(object, "metadata"), key);
}

struct span secret_object_namespace(const struct secret_object *object)
{
    struct span namespace = object_metadata(object->json, "namespace");
    if (namespace.size == 0)
        return SPAN(BOOTSTRAP_SECRET_NAMESPACE);
    return namespace;
}

token_id secret_object_id(const struct secret_object *object)
{
    if (!span_is(secret_object_namespace(object), BOOTSTRAP_SECRET_NAMESPACE))
        return 0;
    return token_id_of_secret_name(object_metadata(object->json, "name"));
}

/* What a string must hold. */
enum string_format {
    STRING_ANY,
    STRING_TIME,
    STRING_BASE64,
};

struct form_check {
    const struct document *document;
    struct problem *problem;
    enum secret_form failure; /* what to return if a check fails */
};

/* Names the key and its line, and never the value. Returns false. */
static bool refuse_member(struct form_check *check, const json_t *parent, const char *key, const char *why)
{
    unsigned line = document_line(check->document, parent, key);
    return problem_at(check->problem, line, "%s%s", excerpt_of_key(key).text, why);
}

/* parent[key] is absent, null, or a string of this format. */
static bool check_string(struct form_check *check, const json_t *parent, const char *key,
                         enum string_format format)
{
    const json_t *value = json_member(parent, key);
    if (!value)
        return true;
    if (json_typeof(value) != JSON_STRING) {
        check->failure = FORM_UNQUOTED;
        return refuse_member(check, parent, key, "");
    }
    if (format == STRING_TIME) {
        struct instant time;
        if (!instant_parse(json_span(value), &time))
            return refuse_member(check, parent, key,
                                 " is not an RFC 3339 time, such as 2030-01-01T00:00:00Z");
    }
    if (format == STRING_BASE64) {
        if (!base64_valid(json_span(value)))
            return refuse_member(check, parent, key, " is not base64; plain text goes under stringData");
    }
    return true;
}

/* parent[key] is absent, null, or a mapping whose values pass check_string. */
static bool check_string_map(struct form_check *check, const json_t *parent, const char *key,
                             enum string_format format)
{
    json_t *map = json_member(parent, key);
    if (!map)
        return true;
    if (json_typeof(map) != JSON_OBJECT)
        return refuse_member(check, parent, key, " is not a mapping");
    for (void *entry = json_object_iter(map); entry; entry = json_object_iter_next(map, entry)) {
        if (!check_string(check, map, json_object_iter_key(entry), format))
            return false;
    }
    return true;
}

/* Whether apiVersion or kind has the expected value, or is left out where the enclosing list implies it. */
static bool states_or_implies(const struct secret_object *object, const char *key, const char *expected)
{
    if (!json_member(object->json, key))
        return object->kind_implied;
    return span_is(json_text(object->json, key), expected);
}

static bool check_secret_form(struct form_check *check, const struct secret_object *object)
{
    const json_t *json = object->json;
    const json_t *metadata = json_member(json, "metadata");
    if (!states_or_implies(object, "apiVersion", "v1"))
        return refuse_member(check, json, "apiVersion", " is not v1");
    if (!states_or_implies(object, "kind", "Secret"))
        return refuse_member(check, json, "kind", " is not Secret");
    if (!check_string(check, json, "type", STRING_ANY))
        return false;
    if (!check_string(check, metadata, "namespace", STRING_ANY))
        return false;
    if (!check_string(check, metadata, "creationTimestamp", STRING_TIME))
        return false;
    if (!check_string(check, metadata, "deletionTimestamp", STRING_TIME))
        return false;
    if (!check_string_map(check, metadata, "labels", STRING_ANY))
        return false;
    if (!check_string_map(check, metadata, "annotations", STRING_ANY))
        return false;
    if (!check_string_map(check, json, "stringData", STRING_ANY))
        return false;
    return check_string_map(check, json, "data", STRING_BASE64);
}

enum secret_form secret_object_check(const struct secret_object *object, struct problem *problem)
{
    struct form_check check = {.document = object->document, .problem = problem, .failure = FORM_INVALID};
    if (!check_secret_form(&check, object))
        return check.failure;
    return FORM_VALID;
}

/* As in an API server, a key in stringData overrides the one in data, even if its value is null. */
static bool is_in_string_data(const struct secret_object *object, const char *key)
{
    return json_object_get(json_member(object->json, "stringData"), key) != NULL;
}

static const json_t *map_for_key(const struct secret_object *object, const char *key)
{
    if (is_in_string_data(object, key))
        return json_member(object->json, "stringData");
    return json_member(object->json, "data");
}

void secret_object_value(const struct secret_object *object, const char *key, struct buffer *out)
{
    struct span value = json_text(map_for_key(object, key), key);
    if (is_in_string_data(object, key))
        buffer_append_span(out, value);
    else
        base64_decode(value, out);
}

bool secret_object_has(const struct secret_object *object, const char *key)
{
    return json_object_get(map_for_key(object, key), key) != NULL;
}

unsigned secret_object_line(const struct secret_object *object, const char *key)
{
    if (!secret_object_has(object, key))
        return document_line(object->document, object->json, NULL);
    return document_line(object->document, map_for_key(object, key), key);
}
