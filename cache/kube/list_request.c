#include "cache/kube/list_request.h"

#define PAGE_SHRINK 8U

struct list_request list_request_for(const char *collection, int64_t page_timeout,
                                     struct decode_queue *decode_queue, const struct secret_handler *handler,
                                     void *context)
{
    return (struct list_request){.decoder = list_decoder_for(handler, context),
                                 .decode_queue = decode_queue,
                                 .collection = collection,
                                 .page_timeout = page_timeout,
                                 .page_size = LIST_FULL_PAGE};
}

void list_request_reset(struct list_request *list)
{
    decode_job_cancel(list->job);
    list->job = NULL;
    list_decoder_reset(&list->decoder);
}

size_t list_request_bytes(const struct list_request *list)
{
    return list_decoder_bytes(&list->decoder) + decode_job_bytes(list->job);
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
    if (list->decoder.handler->metadata_only)
        request.accept = ACCEPT_METADATA_LIST;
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

static enum api_progress after_page(struct list_request *list, struct api_connection *connection,
                                    bool was_read, struct problem *problem)
{
    if (!was_read)
        return retry_with_smaller_page(list, connection, problem);
    grow_page_size(list);
    return API_DONE;
}

static enum api_progress start_page_job(struct list_request *list, struct api_connection *connection,
                                        struct problem *problem)
{
    list->job =
        decode_job_start(list->decode_queue, &(struct decode_order){.list = &list->decoder,
                                                                    .text_size = list->decoder.page.size,
                                                                    .on_done = api_connection_call_again,
                                                                    .context = connection});
    if (list->job)
        return API_PENDING;
    problem_no_memory(problem);
    return API_FAILED;
}

enum api_progress list_request_read(struct list_request *list, struct api_connection *connection,
                                    struct problem *problem)
{
    if (list->job) {
        if (!decode_job_is_done(list->job))
            return API_PENDING;
        bool was_read = decode_job_finish(list->job, problem);
        list->job = NULL;
        return after_page(list, connection, was_read, problem);
    }
    /* A page that overflows its buffer ends its transfer, and the decoder has the better words for that. */
    if (buffer_ok(&list->decoder.page)) {
        enum api_progress progress = api_connection_continue(connection, problem);
        if (progress != API_DONE)
            return progress;
        /* Even a short last page can end a long list, which must then be sorted. */
        if (list_decoder_bytes(&list->decoder) > DECODE_INLINE_LIMIT)
            return start_page_job(list, connection, problem);
    }
    bool was_read = list_decoder_read_page(&list->decoder, DECODE_PARSE_BUDGET, problem);
    return after_page(list, connection, was_read, problem);
}
