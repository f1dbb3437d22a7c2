#include "server/api/reload_failures.h"

#include "auth/base/printable.h"

#include <stdlib.h>

struct reload_failure {
    char *message;
    char source[];
};

static void remove_reload_failure(struct reload_failures *failures, struct reload_failure *failure)
{
    if (!failure)
        return;
    free(failure->message);
    name_table_remove(&failures->by_source, failure);
}

bool reload_failures_add(struct reload_failures *failures, const char *source, const char *message)
{
    char *copy = span_copy(span_of(message));
    if (!copy)
        return false;
    pthread_mutex_lock(&failures->lock);
    remove_reload_failure(failures, name_table_find(&failures->by_source, span_of(source)));
    struct reload_failure *failure =
        name_table_add(&failures->by_source, span_of(source), offsetof(struct reload_failure, source));
    if (failure)
        failure->message = copy;
    else
        free(copy);
    pthread_mutex_unlock(&failures->lock);
    return failure != NULL;
}

void reload_failures_remove(struct reload_failures *failures, const char *source)
{
    pthread_mutex_lock(&failures->lock);
    remove_reload_failure(failures, name_table_find(&failures->by_source, span_of(source)));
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
    const struct reload_failure *failure = name_table_first(&failures->by_source);
    for (size_t shown = 0; complete && failure && shown < RELOAD_FAILURES_MOST_SHOWN; shown++) {
        complete = json_array_append_new(items, reload_failure_json(failure, kind)) == 0;
        failure = name_table_next(failure);
    }
    pthread_mutex_unlock(&failures->lock);
    return complete;
}

void reload_failures_free(struct reload_failures *failures)
{
    while (name_table_count(&failures->by_source) > 0)
        remove_reload_failure(failures, name_table_first(&failures->by_source));
}
