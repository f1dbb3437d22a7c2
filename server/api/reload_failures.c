#include "server/api/reload_failures.h"

#include "auth/base/printable.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct reload_failure {
    UT_hash_handle hh;
    const char *message; /* it follows the source */
    char source[];
};

static void remove_reload_failure(struct reload_failures *failures, const char *source)
{
    struct reload_failure *failure;
    HASH_FIND_STR(failures->by_source, source, failure);
    if (!failure)
        return;
    HASH_DELETE(hh, failures->by_source, failure);
    free(failure);
}

bool reload_failures_add(struct reload_failures *failures, const char *source, const char *message)
{
    size_t source_size = strlen(source) + 1;
    size_t message_size = strlen(message) + 1;
    struct reload_failure *failure = calloc(1, sizeof *failure + source_size + message_size);
    if (!failure)
        return false;
    memcpy(failure->source, source, source_size);
    failure->message = memcpy(failure->source + source_size, message, message_size);

    pthread_mutex_lock(&failures->lock);
    remove_reload_failure(failures, source);
    HASH_ADD_KEYPTR(hh, failures->by_source, failure->source, (unsigned)source_size - 1, failure);
    bool added = failure->hh.tbl != NULL;
    pthread_mutex_unlock(&failures->lock);
    if (!added)
        free(failure);
    return added;
}

void reload_failures_remove(struct reload_failures *failures, const char *source)
{
    pthread_mutex_lock(&failures->lock);
    remove_reload_failure(failures, source);
    pthread_mutex_unlock(&failures->lock);
}

static json_t *reload_failure_json(const struct reload_failure *failure, const char *kind)
{
    /* The source is a path, which may hold any bytes, even a token. */
    char source[1024];
    printable_write(source, sizeof source, span_of(failure->source), CONCEAL_TOKENS);
    return json_pack("{ss ss ss}", "kind", kind, "source", source, "message", failure->message);
}

bool reload_failures_report(struct reload_failures *failures, const char *kind, json_t *items)
{
    bool complete = true;
    pthread_mutex_lock(&failures->lock);
    const struct reload_failure *failure = failures->by_source;
    for (size_t shown = 0; complete && failure && shown < RELOAD_FAILURES_MOST_SHOWN; shown++) {
        complete = json_array_append_new(items, reload_failure_json(failure, kind)) == 0;
        failure = failure->hh.next;
    }
    pthread_mutex_unlock(&failures->lock);
    return complete;
}

void reload_failures_free(struct reload_failures *failures)
{
    struct reload_failure *failure = failures->by_source;
    HASH_CLEAR(hh, failures->by_source);
    while (failure) {
        struct reload_failure *next = failure->hh.next;
        free(failure);
        failure = next;
    }
}
