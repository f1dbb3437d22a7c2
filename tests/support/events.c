#include "support/events.h"

#include "support/suite.h"

#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char notes[16 * KIB];
static char message[KIB];

static void take_note(void *context, const struct event *event)
{
    (void)context;
    static const char *const names[] = {[EVENT_READY] = "ready",
                                        [EVENT_CLUSTER_ADDED] = "added",
                                        [EVENT_CLUSTER_REMOVED] = "removed",
                                        [EVENT_BAD_OBJECT] = "bad-object",
                                        [EVENT_RELOADED] = "reloaded",
                                        [EVENT_RELOAD_FAILED] = "reload-failed"};
    pthread_mutex_lock(&lock);
    size_t used = strlen(notes);
    (void)snprintf(notes + used, sizeof notes - used, "%s%s%s%s", used > 0 ? " " : "",
                   event->state ? event->state : names[event->type], event->cluster ? ":" : "",
                   event->cluster ? event->cluster : "");
    (void)snprintf(message, sizeof message, "%s", event->message);
    pthread_mutex_unlock(&lock);
}

const struct observer note_taker = {take_note, NULL};

const char *heard(void)
{
    pthread_mutex_lock(&lock);
    const char *copy = text_of("%s", notes);
    notes[0] = '\0';
    pthread_mutex_unlock(&lock);
    return copy;
}

const char *last_message(void)
{
    return message;
}
