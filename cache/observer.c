#include "cache/observer.h"

void observer_notify(const struct observer *observer, struct event event)
{
    observer->notify(observer->context, &event);
}

void observer_reload(const struct observer *observer, const char *kind, const char *source,
                     const struct problem *fault)
{
    observer_notify(observer, (struct event){.type = fault ? EVENT_RELOAD_FAILED : EVENT_RELOADED,
                                             .is_fault = fault != NULL,
                                             .message = fault ? fault->text : "the change is in force",
                                             .source = source,
                                             .kind = kind});
}
