#include "cache/kube/list_request.h"

#define PAGE_SHRINK 8U

struct list_request list_request_for(const char *collection, int64_t page_timeout,
                                     const struct secret_handler *handler, void *context)
{
    return (struct list_request){.decoder = list_decoder_for(handler, context),
                                 .collection = collection,
                                 .page_timeout = page_timeout,
                                 .page_size = LIST_FULL_PAGE};
}

void list_request_reset(struct list_request *list)
{
    list_decoder_reset(&list->decoder);
}

bool list_request_send(struct list_request *list, struct api_connection *connection, bool same_connection,
                       struct problem *problem)
{
    struct buffer path = api_path_of(list->collection);
    if (!list_decoder_append_query(&list->decoder, list->page_size, &path))
        path.fault = BUFFER_NO_MEMORY;
    struct api_request request = {.path = &path,
                                  .timeout = list->page_timeout,
                                  .same_connection = same_connection,
                                  .body = &list->decoder.page};
    bool sent = api_connection_get(connection, &request, problem);
    buffer_free(&path);
    return sent;
}

/* A few large Secrets make pages small only while they are being read. */
static void grow_page_size(struct list_request *list)
{
    list->page_size *= 2;
    if (list->page_size > LIST_FULL_PAGE || list_decoder_is_complete(&list->decoder))
        list->page_size = LIST_FULL_PAGE;
}

static enum api_progress retry_with_smaller_page(struct list_request *list, struct api_connection *connection,
                                                 struct problem *problem)
{
    if (!list->decoder.page_too_large || list->page_size == 1)
        return API_FAILED;
    list->decoder.page_too_large = false;
    list->page_size = (list->page_size + PAGE_SHRINK - 1) / PAGE_SHRINK;
    if (!list_request_send(list, connection, false, problem))
        return API_FAILED;
    return API_PENDING;
}

enum api_progress list_request_read(struct list_request *list, struct api_connection *connection,
                                    struct problem *problem)
{
    /* A page that overflows its buffer ends its transfer, and the decoder has the better words for that. */
    if (buffer_ok(&list->decoder.page)) {
        enum api_progress progress = api_connection_continue(connection, problem);
        if (progress != API_DONE)
            return progress;
    }
    if (!list_decoder_read_page(&list->decoder, problem))
        return retry_with_smaller_page(list, connection, problem);
    grow_page_size(list);
    return API_DONE;
}
