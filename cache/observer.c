#include "cache/observer.h"

void observer_notify(const struct observer *observer, struct event event)
{
    observer->notify(observer->context, &event);
}

void observer_reload(const struct observer *observer, const char *kind, const char *source,
                     const struct problem *fault)
{
    struct event event = {
        .type = EVENT_RELOADED, .message = "the change is in force", .source = source, .kind = kind};
    if (fault) {
        event.type = EVENT_RELOAD_FAILED;
        event.is_fault = true;
        event.message = fault->text;
    }
    observer_notify(observer, event);
}

void observer_reload_gone(const struct observer *observer, const char *kind, const char *source)
{
    observer_notify(observer, (struct event){.type = EVENT_RELOADED,
                                             .message = "it has gone, which ends its failure",
                                             .source = source,
                                             .kind = kind});
}
