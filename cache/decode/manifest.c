#include "cache/decode/manifest.h"

#include "cache/decode/inspect.h"
#include "cache/decode/repeated_keys.h"
#include "cache/decode/unicode.h"

#define DOCUMENT_BUDGET (512 * MIB)
enum {
    DEEPEST_LIST = 100
};

struct manifest_walk {
    secret_visitor *visit;
    void *context;
};

/* A Secret whose kind is missing or misspelled is not of another kind. It is visited and found unreadable,
 * so that its author hears of the mistake. */
static bool is_other_kind(const json_t *json)
{
    /* An apiVersion with a slash names an API group, and Secrets are in none. */
    if (span_contains(json_text(json, "apiVersion"), '/'))
        return true;
    if (span_is(json_text(json, "type"), BOOTSTRAP_SECRET_TYPE))
        return false;
    struct span kind = json_text(json, "kind");
    if (kind.size == 0)
        return false;
    if (span_is(kind, "Secret"))
        return false;
    return !span_is(kind, "secret");
}

static bool is_array_or_absent(const json_t *value)
{
    return !value || json_typeof(value) == JSON_ARRAY;
}

/* With one of these given twice, as when a --- is forgotten, the value that was dropped may have been a
 * token's. Other repeats matter only in a token's Secret. */
static bool check_identifying_keys(const struct secret_object *object, struct problem *problem)
{
    /* kubectl refuses an object that has no kind, so nothing is lost by being strict with one. */
    if (!object->kind_implied && json_text(object->json, "kind").size == 0)
        return repeated_keys_check_all(object->document, object->json, problem);

    static const char *const keys[] = {"apiVersion", "kind", "type", "items"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!repeated_keys_check_one(object->document, object->json, keys[i], problem))
            return problem_at(problem, problem->line, "%s; is a --- missing between two objects?",
                              problem->text);
    }
    return true;
}

/* Visits the object if it is a token, or the tokens among its items if it is a list. */
static bool walk_manifest_object(const struct manifest_walk *walk, const struct secret_object *object,
                                 unsigned depth, struct problem *problem)
{
    const json_t *json = object->json;
    if (json_typeof(json) != JSON_OBJECT)
        return problem_at(problem, document_line(object->document, json, NULL),
                          "expected a Kubernetes object, with apiVersion and kind");
    if (!check_identifying_keys(object, problem))
        return false;

    bool is_secret_list = object_is_core(json, "SecretList");
    bool is_list = is_secret_list || object_is_core(json, "List");
    if (!is_list) {
        if (is_other_kind(json))
            return true;
        if (!secret_looks_like_token(object))
            return true;
        if (!repeated_keys_check_all(object->document, json, problem))
            return false;
        return walk->visit(walk->context, object, problem);
    }

    const json_t *items = json_member(json, "items");
    if (!is_array_or_absent(items) || depth >= DEEPEST_LIST)
        return problem_at(problem, document_line(object->document, json, "items"),
                          "items is not a list, or lists are nested more than %d deep", DEEPEST_LIST);
    for (size_t i = 0; i < json_array_size(items); i++) {
        struct secret_object item = {
            .document = object->document, .json = json_array_get(items, i), .kind_implied = is_secret_list};
        if (item.json == json_null())
            continue;
        if (!walk_manifest_object(walk, &item, depth + 1, problem))
            return false;
    }
    return true;
}

static bool walk_manifest_document(void *walk, const struct document *document, struct problem *problem)
{
    struct secret_object root = {.document = document, .json = document->root};
    return walk_manifest_object(walk, &root, 0, problem);
}

bool manifest_each_token(struct span text, secret_visitor *visit, void *context, struct problem *problem)
{
    struct manifest_walk walk = {visit, context};
    struct buffer spare = buffer_with_limit(3 * text.size);
    struct span utf8 = utf8_of_file(text, &spare);
    bool ok;
    if (buffer_ok(&spare))
        ok = document_each_with_repeats(utf8, DOCUMENT_BUDGET, walk_manifest_document, &walk, problem);
    else
        ok = problem_no_memory(problem);
    buffer_free(&spare);
    return ok;
}
