/* What a reflector does with the Secrets that it reads. There are two handlers: one fills a cluster's store,
 * and one discovers clusters.
 *
 * Secrets are first decoded into a batch, which is one list or one watch event. The batch is then applied. */
#pragma once

#include "cache/decode/secret_object.h"

/* The most memory that parsing one page or event may take. */
#define DECODE_PARSE_BUDGET (128 * MIB)

/* A false or NULL result breaks the reflector, which then starts again with a list. */
struct secret_handler {
    bool metadata_only; /* the API server is asked to leave out the Secrets' data */

    /* On the event loop. A batch holds whatever it needs, since it may outlive the context. */
    void *(*batch_create)(void *context);

    /* These touch only the batch, so any one thread may call them. */
    bool (*batch_add)(void *batch, const struct secret_object *object, struct problem *problem);
    bool (*batch_add_deletion)(void *batch, const struct secret_object *object, struct problem *problem);
    bool (*batch_seal)(void *batch, struct problem *problem); /* after a list's last item; may be NULL */
    void (*batch_free)(void *batch);

    /* On the event loop. They may take what the batch holds. apply_page follows each page, and may be NULL.
     */
    bool (*apply_page)(void *context, void *batch, struct problem *problem);
    bool (*apply_list)(void *context, void *batch, struct problem *problem);
    bool (*apply_event)(void *context, void *batch, struct problem *problem);

    /* For --max-memory, on the event loop. A handler that is not a tenant's has none of these, and is never
     * evicted. drop_stored empties the copy, which has already been marked as not listed. */
    size_t (*batch_bytes)(const void *batch);
    size_t (*stored_bytes)(void *context);
    void (*drop_stored)(void *context);
};

/* Whether the object is a core one of the first kind or, where the handler asked for that, the metadata that
 * stands for it. A proxy may ignore the request for metadata, so the whole object will always do. */
static inline bool secret_handler_takes(const struct secret_handler *handler, const json_t *object,
                                        const char *kind, const char *metadata_kind)
{
    if (object_is_core(object, kind))
        return true;
    if (!handler->metadata_only)
        return false;
    if (!span_is(json_text(object, "apiVersion"), "meta.k8s.io/v1"))
        return false;
    return span_is(json_text(object, "kind"), metadata_kind);
}
