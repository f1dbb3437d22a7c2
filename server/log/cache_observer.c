#include "server/log/cache_observer.h"

#include "auth/base/printable.h"
#include "server/log/log.h"

static const char *const event_names[] = {
    [EVENT_READY] = "ready",
    [EVENT_CLUSTER_ADDED] = "cluster-added",
    [EVENT_CLUSTER_REMOVED] = "cluster-removed",
    [EVENT_CLUSTER_STATE] = "cluster-state",
    [EVENT_DISCOVERY_STATE] = "discovery-state",
    [EVENT_BAD_OBJECT] = "bad-object",
    [EVENT_RELOADED] = "reloaded",
    [EVENT_RELOAD_FAILED] = "reload-failed",
};

static void note_reload_event(struct tallies *tallies, const struct event *event)
{
    const char *failure = NULL;
    if (event->type == EVENT_RELOAD_FAILED)
        failure = event->message;
    if (!tallies_note_reload(tallies, event->kind, event->source, failure))
        log_event(LOG_ERROR, "reload-failed", "out of memory, so the inventory omits the next failure", NULL,
                  0);
}

static void log_cache_event(void *tallies, const struct event *event)
{
    if (event->type == EVENT_RELOADED || event->type == EVENT_RELOAD_FAILED)
        note_reload_event(tallies, event);

    /* The source is a path, which may hold any bytes, even a token. */
    char source[1024];
    printable_write(source, sizeof source, span_of(event->source), CONCEAL_TOKENS);
    const struct log_field fields[] = {
        {"cluster", event->cluster}, {"state", event->state}, {"namespace", event->namespace},
        {"name", event->name},       {"kind", event->kind},   {"source", event->source ? source : NULL},
    };
    enum log_level level = event->is_fault ? LOG_ERROR : LOG_INFO;
    log_event(level, event_names[event->type], event->message, fields, COUNT_OF(fields));
}

struct observer cache_observer(struct tallies *tallies)
{
    return (struct observer){log_cache_event, tallies};
}
