#include "cache/decode/secret_object.h"

#include "auth/base/instant.h"
#include "auth/base/printable.h"
#include "cache/decode/base64.h"

bool object_is_core(const json_t *object, const char *kind)
{
    return span_is(json_text(object, "apiVersion"), "v1") && span_is(json_text(object, "kind"), kind);
}

struct span object_metadata(const json_t *object, const char *key)
{
    return json_text(json_member(object, "metadata"), key);
}

struct span secret_object_namespace(const struct secret_object *object)
{
    struct span namespace = object_metadata(object->json, "namespace");
    return namespace.size > 0 ? namespace : SPAN(TOKEN_SECRET_NAMESPACE);
}

token_id secret_object_id(const struct secret_object *object)
{
    if (!span_is(secret_object_namespace(object), TOKEN_SECRET_NAMESPACE))
        return 0;
    return token_id_of_secret_name(object_metadata(object->json, "name"));
}

enum shape {
    SHAPE_TEXT,
    SHAPE_TIME,
    SHAPE_BASE64,
};

struct check {
    const struct document *document;
    struct problem *problem;
    enum secret_form form;
};

static bool refuse(struct check *check, const json_t *parent, const char *key, const char *why)
{
    check->form = FORM_INVALID;
    return problem_at(check->problem, document_line(check->document, parent, key), "%s%s",
                      excerpt_of_key(key).text, why);
}

static bool check_value(struct check *check, const json_t *parent, const char *key, enum shape shape)
{
    const json_t *value = json_member(parent, key);
    struct instant time;
    if (!value)
        return true;
    if (json_typeof(value) != JSON_STRING) {
        refuse(check, parent, key, "");
        check->form = FORM_UNQUOTED;
        return false;
    }
    if (shape == SHAPE_TIME && !instant_parse(json_span(value), &time))
        return refuse(check, parent, key, " is not an RFC 3339 time");
    if (shape == SHAPE_BASE64 && !base64_valid(json_span(value)))
        return refuse(check, parent, key, " is not base64; plain text goes under stringData");
    return true;
}

static bool check_map(struct check *check, const json_t *parent, const char *name, enum shape shape)
{
    json_t *map = json_member(parent, name);
    if (map && json_typeof(map) != JSON_OBJECT)
        return refuse(check, parent, name, " is not a mapping");
    for (void *entry = json_object_iter(map); entry; entry = json_object_iter_next(map, entry))
        if (!check_value(check, map, json_object_iter_key(entry), shape))
            return false;
    return true;
}

static bool check_kind(struct check *check, const struct secret_object *object)
{
    const json_t *json = object->json;
    bool implied = object->kind_implied;
    if (json_member(json, "apiVersion") ? !span_is(json_text(json, "apiVersion"), "v1") : !implied)
        return refuse(check, json, "apiVersion", " is not v1");
    if (json_member(json, "kind") ? !span_is(json_text(json, "kind"), "Secret") : !implied)
        return refuse(check, json, "kind", " is not Secret");
    return true;
}

enum secret_form secret_object_check(const struct secret_object *object, struct problem *problem)
{
    struct check check = {object->document, problem, FORM_INVALID};
    const json_t *json = object->json;
    const json_t *metadata = json_member(json, "metadata");
    bool valid = check_kind(&check, object) && check_value(&check, json, "type", SHAPE_TEXT) &&
                 check_value(&check, metadata, "namespace", SHAPE_TEXT) &&
                 check_value(&check, metadata, "creationTimestamp", SHAPE_TIME) &&
                 check_value(&check, metadata, "deletionTimestamp", SHAPE_TIME) &&
                 check_map(&check, metadata, "labels", SHAPE_TEXT) &&
                 check_map(&check, metadata, "annotations", SHAPE_TEXT) &&
                 check_map(&check, json, "stringData", SHAPE_TEXT) &&
                 check_map(&check, json, "data", SHAPE_BASE64);
    return valid ? FORM_VALID : check.form;
}

static const json_t *map_holding(const struct secret_object *object, const char *key, bool *plain)
{
    const json_t *map = json_member(object->json, "stringData");
    *plain = json_object_get(map, key) != NULL;
    return *plain ? map : json_member(object->json, "data");
}

void secret_object_value(const struct secret_object *object, const char *key, struct buffer *out)
{
    bool plain;
    struct span value = json_text(map_holding(object, key, &plain), key);
    if (plain)
        buffer_append_span(out, value);
    else
        base64_decode(value, out);
}

bool secret_object_has(const struct secret_object *object, const char *key)
{
    bool plain;
    return json_object_get(map_holding(object, key, &plain), key) != NULL;
}

unsigned secret_object_line(const struct secret_object *object, const char *key)
{
    bool plain;
    if (!secret_object_has(object, key))
        return document_line(object->document, object->json, NULL);
    return document_line(object->document, map_holding(object, key, &plain), key);
}
