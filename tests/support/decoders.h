/* Drives the list and watch decoders into a cluster, as a reflector would, with no network. */
#pragma once

#include "cache/kube/list_decoder.h"
#include "cache/kube/watch_decoder.h"
#include "cache/sources/watched_cluster.h"

struct decoders {
    struct list_decoder list;
    struct watch_decoder watch;
    size_t events;
    struct problem problem;
};

static inline struct decoders decoders_for(struct cluster *cluster)
{
    return (struct decoders){.list = list_decoder_for(&token_handler, cluster),
                             .watch = watch_decoder_for(&token_handler, cluster)};
}

static inline void decoders_reset(struct decoders *decoders)
{
    list_decoder_reset(&decoders->list);
    watch_decoder_reset(&decoders->watch);
}

/* The bytes end the page. One that follows a complete list starts another. */
static inline bool decoders_page(struct decoders *decoders, struct span bytes)
{
    struct list_decoder *list = &decoders->list;
    if (list->batch && list_decoder_is_complete(list))
        list_decoder_reset(list);
    struct buffer url = buffer_with_limit(MIB);
    bool ready = list_decoder_append_query(list, LIST_FULL_PAGE, &url);
    buffer_free(&url);
    buffer_append_span(&list->page, bytes);
    return ready && list_decoder_read_page(list, DECODE_PARSE_BUDGET, &decoders->problem) &&
           list_decoder_apply_page(list, &decoders->problem);
}

static inline bool decoders_watch(struct decoders *decoders, struct span bytes)
{
    buffer_append_span(&decoders->watch.received, bytes);
    for (size_t size; watch_decoder_next(&decoders->watch, &size, &decoders->problem); decoders->events++) {
        if (size == 0)
            return true;
        if (!watch_decoder_read_event(&decoders->watch, DECODE_PARSE_BUDGET, &decoders->problem) ||
            !watch_decoder_apply_event(&decoders->watch, &decoders->problem))
            return false;
    }
    return false;
}
