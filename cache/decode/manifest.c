#include "cache/decode/manifest.h"

#include "cache/decode/inspect.h"
#include "cache/decode/unicode.h"

#define DOCUMENT_BUDGET (512 * MIB)
enum {
    DEEPEST_LIST = 100
};

struct walk {
    secret_visitor *visit;
    void *context;
};

/* One that forgot or misspelled its kind is not "another kind": it is visited, and found unreadable. */
static bool is_other_kind(const json_t *json)
{
    struct span kind = json_text(json, "kind");
    if (span_contains(json_text(json, "apiVersion"), '/'))
        return true;
    return kind.size > 0 && !span_is(kind, "Secret") && !span_is(kind, "secret") &&
           !span_is(json_text(json, "type"), TOKEN_SECRET_TYPE);
}

static bool walk_object(const struct walk *walk, struct secret_object object, unsigned depth,
                        struct problem *problem)
{
    const json_t *json = object.json;
    if (json_typeof(json) != JSON_OBJECT)
        return problem_at(problem, document_line(object.document, json, NULL),
                          "expected a Kubernetes object, with apiVersion and kind");
    bool of_secrets = object_is_core(json, "SecretList");
    if (!of_secrets && !object_is_core(json, "List"))
        return is_other_kind(json) || !secret_looks_like_token(&object) ||
               walk->visit(walk->context, &object, problem);

    const json_t *items = json_member(json, "items");
    if ((items && json_typeof(items) != JSON_ARRAY) || depth >= DEEPEST_LIST)
        return problem_at(problem, document_line(object.document, json, "items"),
                          "items is not a list, or lists are nested more than 100 deep");
    for (size_t i = 0; i < json_array_size(items); i++) {
        struct secret_object item = {object.document, json_array_get(items, i), of_secrets};
        if (item.json != json_null() && !walk_object(walk, item, depth + 1, problem))
            return false;
    }
    return true;
}

static bool walk_document(void *walk, const struct document *document, struct problem *problem)
{
    return walk_object(walk, (struct secret_object){document, document->root, false}, 0, problem);
}

bool manifest_each_token(struct span text, secret_visitor *visit, void *context, struct problem *problem)
{
    struct buffer spare = buffer_with_limit(3 * text.size);
    text = utf8_of_file(text, &spare);
    bool ok = buffer_ok(&spare) ? document_each(text, DOCUMENT_BUDGET, walk_document,
                                                &(struct walk){visit, context}, problem)
                                : problem_no_memory(problem);
    buffer_free(&spare);
    return ok;
}
