#include "cache/decode/document.h"

#include "cache/decode/repeated_keys.h"
#include "cache/decode/unicode.h"
#include "cache/decode/yaml.h"

#define CONFIGURATION_BUDGET (64 * MIB)

bool document_each_with_repeats(struct span text, size_t budget, document_visitor *visit, void *context,
                                struct problem *problem)
{
    span_take_prefix(&text, BYTE_ORDER_MARK);
    /* Both parsers are needed. libyaml can't read all JSON (surrogate pairs, or several values in a row), and
     * jansson can't read YAML that starts with a brace. */
    enum json_file_result result = json_each(text, budget, visit, context, problem);
    if (result != JSON_FILE_NOT_JSON)
        return result == JSON_FILE_READ;
    return yaml_each(text, budget, visit, context, problem);
}

struct strict_visit {
    document_visitor *visit;
    void *context;
};

static bool visit_unless_keys_repeat(void *context, const struct document *document, struct problem *problem)
{
    const struct strict_visit *strict = context;
    if (!repeated_keys_check_all(document, document->root, problem))
        return false;
    return strict->visit(strict->context, document, problem);
}

bool document_each(struct span text, size_t budget, document_visitor *visit, void *context,
                   struct problem *problem)
{
    struct strict_visit strict = {visit, context};
    return document_each_with_repeats(text, budget, visit_unless_keys_repeat, &strict, problem);
}

struct single_document {
    document_visitor *visit;
    void *context;
    bool seen;
};

static bool visit_single_document(void *context, const struct document *document, struct problem *problem)
{
    struct single_document *only = context;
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
    struct single_document only = {.visit = visit, .context = context};
    if (!document_each(text, CONFIGURATION_BUDGET, visit_single_document, &only, problem))
        return false;
    if (!only.seen)
        return problem_set(problem, "the file holds nothing but comments or white space");
    return true;
}
