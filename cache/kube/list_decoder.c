#include "cache/kube/list_decoder.h"

#include "cache/kube/resource_version.h"
#include "cache/kube/url.h"

#define CONTINUE_LIMIT (16 * KIB)

struct list_decoder list_decoder_for(const struct secret_handler *handler, void *context)
{
    return (struct list_decoder){.handler = handler,
                                 .context = context,
                                 .page = buffer_with_limit(LIST_PAGE_LIMIT),
                                 .version = resource_version_empty(),
                                 .next_page = buffer_with_limit(CONTINUE_LIMIT)};
}

void list_decoder_reset(struct list_decoder *list)
{
    if (list->batch)
        list->handler->batch_free(list->batch);
    buffer_free(&list->page);
    buffer_free(&list->version);
    buffer_free(&list->next_page);
    *list = list_decoder_for(list->handler, list->context);
}

bool list_decoder_append_query(struct list_decoder *list, unsigned page_size, struct buffer *url)
{
    buffer_printf(url, "&limit=%u", page_size);
    if (list->next_page.size > 0) {
        buffer_append_text(url, "&continue=");
        url_append_escaped(url, buffer_span(&list->next_page));
    }
    if (!list->batch)
        list->batch = list->handler->batch_create(list->context);
    return list->batch != NULL;
}

static bool is_secret_list(const struct list_decoder *list, const json_t *page)
{
    if (!secret_handler_takes(list->handler, page, "SecretList", "PartialObjectMetadataList"))
        return false;
    const json_t *items = json_object_get(page, "items");
    if (!json_is_array(items) && !json_is_null(items))
        return false;
    const json_t *next_page = json_member(json_member(page, "metadata"), "continue");
    return !next_page || json_is_string(next_page);
}

static bool keep_next_page(struct list_decoder *list, struct span token, struct problem *problem)
{
    if (token.size > 0 && span_equal(token, buffer_span(&list->next_page)))
        return problem_set(problem, "the server gives the same page again");
    if (token.size > CONTINUE_LIMIT)
        return problem_set(problem, "a continue token is absurdly long");
    buffer_free(&list->next_page);
    buffer_append_span(&list->next_page, token);
    if (!buffer_ok(&list->next_page))
        return problem_no_memory(problem);
    return true;
}

static bool read_items(struct list_decoder *list, const struct document *document, struct problem *problem)
{
    const json_t *page = document->root;
    if (!is_secret_list(list, page))
        return problem_set(problem, "the reply is not a v1 SecretList; check the server URL");

    /* The first page's version is kept. If later pages are newer, the watch repeats changes and misses none.
     */
    bool is_first_page = list->version.size == 0;
    if (is_first_page) {
        if (!resource_version_read(page, &list->version, problem))
            return false;
    }
    if (!keep_next_page(list, object_metadata(page, "continue"), problem))
        return false;

    const json_t *items = json_object_get(page, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        struct secret_object item = {document, json_array_get(items, i), .kind_implied = true};
        if (!list->handler->batch_add(list->batch, &item, problem))
            return false;
    }
    if (list_decoder_is_complete(list) && list->handler->batch_seal)
        return list->handler->batch_seal(list->batch, problem);
    return true;
}

bool list_decoder_read_page(struct list_decoder *list, size_t parse_budget, struct problem *problem)
{
    struct document document = {0};
    bool ok = false;
    if (list->page.fault == BUFFER_FULL) {
        list->page_too_large = true;
        problem_too_large(problem, "a page is over the limit of 32 MiB");
        goto out;
    }
    if (!buffer_ok(&list->page)) {
        problem_no_memory(problem);
        goto out;
    }
    if (!document_parse_json(&document, buffer_span(&list->page), parse_budget, problem)) {
        list->page_too_large = problem->too_large;
        goto out;
    }
    buffer_free(&list->page);
    ok = read_items(list, &document, problem);
out:
    document_free(&document);
    buffer_free(&list->page);
    return ok;
}

bool list_decoder_apply_page(struct list_decoder *list, struct problem *problem)
{
    if (list->handler->apply_page) {
        if (!list->handler->apply_page(list->context, list->batch, problem))
            return false;
    }
    if (!list_decoder_is_complete(list))
        return true;
    return list->handler->apply_list(list->context, list->batch, problem);
}

bool list_decoder_is_complete(const struct list_decoder *list)
{
    return list->next_page.size == 0;
}

size_t list_decoder_bytes(const struct list_decoder *list)
{
    if (!list->batch || !list->handler->batch_bytes)
        return list->page.size;
    return list->page.size + list->handler->batch_bytes(list->batch);
}
