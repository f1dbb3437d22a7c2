#include "server/log/log.h"

#include "auth/base/printable.h"
#include "cache/clock.h"
#include "server/log/stream.h"

#include <jansson.h>
#include <limits.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DECISIONS_FLUSH (1500 * MILLISECOND)
#define EVENTS_FLUSH (500 * MILLISECOND)

enum {
    MOST_PER_SECOND = 10,
    MOST_PER_SECOND_FROM_STRANGERS = 100,
    MESSAGE_SIZE = 768,
};

static struct stream decisions = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct stream events = {.lock = PTHREAD_MUTEX_INITIALIZER};
static char replica[HOST_NAME_MAX + 1];

const char *log_replica(void)
{
    return replica;
}

/* jansson keeps the keys in the order in which they are added. This fails if the object is NULL. */
static bool object_add_fields(json_t *object, const struct log_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!fields[i].value)
            continue;
        /* The names are literals, so only the values need jansson's check for valid UTF-8. */
        if (json_object_set_new_nocheck(object, fields[i].name, json_string(fields[i].value)) != 0)
            return false;
    }
    return true;
}

/* An event is charged to the cluster, caller or file that it is about, or else to its own name. */
static const char *event_owner(const char *event, const struct log_field *fields, size_t count)
{
    static const char *const owning_fields[] = {"cluster", "caller", "source"};
    for (size_t owning = 0; owning < COUNT_OF(owning_fields); owning++)
        for (size_t i = 0; i < count; i++)
            if (fields[i].value && strcmp(fields[i].name, owning_fields[owning]) == 0)
                return fields[i].value;
    return event;
}

/* The caller frees the result, which is NULL on an error. */
static json_t *event_json(enum log_level level, const char *event, const char *message,
                          const struct log_field *fields, size_t count)
{
    char printable[MESSAGE_SIZE];
    printable_write(printable, sizeof printable, span_of(message), CONCEAL_TOKENS);
    struct time_text time = instant_format_millis(clock_wall());
    const struct log_field common[] = {
        {"time", time.text},
        {"level", level == LOG_ERROR ? "error" : "info"},
        {"event", event},
        {"message", printable},
    };
    json_t *object = json_object();
    if (!object_add_fields(object, common, COUNT_OF(common)))
        goto fail;
    if (!object_add_fields(object, fields, count))
        goto fail;
    return object;
fail:
    json_decref(object);
    return NULL;
}

/* Frees the object. A NULL one is counted as a lost line. */
static void queue_event(const char *owner, json_t *object)
{
    char line[STREAM_LONGEST_LINE];
    size_t size = json_dumpb(object, line, sizeof line, JSON_COMPACT);
    if (size == 0 || size >= sizeof line) {
        stream_count_loss(&events, owner);
    } else {
        line[size] = '\n';
        stream_write(&events, owner, (struct span){line, size + 1});
    }
    json_decref(object);
}

void log_event(enum log_level level, const char *event, const char *message, const struct log_field *fields,
               size_t count)
{
    queue_event(event_owner(event, fields, count), event_json(level, event, message, fields, count));
}

/* Counts one use of the key in this second, and says whether that is within the limit. */
static bool throttle_allows(const char *key, uint64_t limit)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct name_table uses;
    static int64_t counted_second;

    pthread_mutex_lock(&lock);
    int64_t second = clock_monotonic() / SECOND;
    if (second != counted_second) {
        name_table_clear(&uses);
        counted_second = second;
    }
    uint64_t count = name_counts_add(&uses, key);
    pthread_mutex_unlock(&lock);
    return count != 0 && count <= limit;
}

static bool client_event_is_allowed(const char *message, const char *peer, const char *caller)
{
    if (caller)
        return throttle_allows(caller, MOST_PER_SECOND);
    if (!peer)
        return throttle_allows(message, MOST_PER_SECOND);

    /* A stranger is known by its address, less the port. It may have many, so each message has a limit too.
     */
    char key[MESSAGE_SIZE];
    (void)snprintf(key, sizeof key, "%s %s", message, peer);
    char *port = strrchr(key, ':');
    if (port)
        *port = '\0';
    if (!throttle_allows(key, MOST_PER_SECOND))
        return false;
    return throttle_allows(message, MOST_PER_SECOND_FROM_STRANGERS);
}

void log_client_event(const char *event, const char *message, const char *peer, const char *caller)
{
    const struct log_field fields[] = {{"peer", peer}, {"caller", caller}};
    if (client_event_is_allowed(message, peer, caller))
        log_event(LOG_ERROR, event, message, fields, COUNT_OF(fields));
}

void log_secret_checked(const char *cluster, token_id id, const char *peer, const char *caller)
{
    struct token_id_text id_text = token_id_format(id);
    const struct log_field fields[] = {
        {"cluster", cluster}, {"tokenID", id_text.text}, {"peer", peer}, {"caller", caller}};
    if (throttle_allows(caller, MOST_PER_SECOND))
        log_event(LOG_INFO, "secret-checked", "a token's secret was checked", fields, COUNT_OF(fields));
}

void log_decision(const struct decision *decision, struct last_line *last)
{
    char space[AUDIT_LINE_SIZE];
    struct span line = last_line_reuse(last, decision);
    if (line.size == 0) {
        line = audit_line_write(decision, replica, space);
        if (line.size == 0) {
            stream_count_loss(&decisions, decision->cluster);
            return;
        }
        last_line_keep(last, decision, line);
    }
    stream_write(&decisions, decision->cluster, line);
}

struct log_drops log_drops(void)
{
    return (struct log_drops){stream_dropped(&decisions), stream_dropped(&events)};
}

/* Lost lines are reported once a second, by a thread that no stalled output can hold up. */
static struct {
    pthread_t thread;
    sem_t stop;
    bool started;
    uint64_t unwritten_decisions; /* as last reported */
} reporter;

static void report_loss(const char *stream, const char *owner, uint64_t count, const char *message)
{
    const struct log_field fields[] = {{"stream", stream}, {"owner", owner}};
    json_t *object = event_json(LOG_ERROR, "lines-dropped", message, fields, COUNT_OF(fields));
    if (json_object_set_new(object, "count", json_integer((json_int_t)count)) != 0) {
        json_decref(object);
        object = NULL;
    }
    queue_event("lines-dropped", object);
}

/* Frees the table. */
static void report_losses_by_owner(const char *stream, struct name_table table)
{
    for (const struct name_count *loss = name_table_first(&table); loss; loss = name_table_next(loss))
        report_loss(stream, loss->name, loss->count, "lines came faster than the log was read");
    name_table_clear(&table);
}

static void report_losses(void)
{
    struct stream_losses losses = stream_take_losses(&decisions);
    report_losses_by_owner("stdout", losses.by_owner);
    if (losses.unwritten > reporter.unwritten_decisions)
        report_loss("stdout", NULL, losses.unwritten - reporter.unwritten_decisions,
                    "lines could not be written");
    reporter.unwritten_decisions = losses.unwritten;

    /* Where standard error can't be written, a report of that would only be lost too. */
    report_losses_by_owner("stderr", stream_take_losses(&events).by_owner);
}

static struct timespec timespec_of(int64_t micros)
{
    return (struct timespec){.tv_sec = micros / SECOND, .tv_nsec = micros % SECOND * 1000};
}

static void *reporter_thread_main(void *unused)
{
    for (;;) {
        struct timespec next = timespec_of(clock_wall().micros + SECOND);
        if (sem_timedwait(&reporter.stop, &next) == 0)
            return unused;
        report_losses();
    }
}

bool log_start(struct problem *problem)
{
    if (gethostname(replica, sizeof replica) != 0)
        return problem_set(problem, "can't read the host name: %m");
    /* A host name may hold any bytes, and this one goes into logs and replies. */
    for (char *byte = replica; *byte; byte++)
        if (!is_letter_or_digit(*byte) && *byte != '.')
            *byte = '-';
    if (!stream_start(&events, STDERR_FILENO))
        goto no_thread;
    if (!stream_start(&decisions, STDOUT_FILENO))
        goto no_thread;
    (void)sem_init(&reporter.stop, 0, 0);
    reporter.unwritten_decisions = 0;
    reporter.started = pthread_create(&reporter.thread, NULL, reporter_thread_main, NULL) == 0;
    if (reporter.started)
        return true;
no_thread:
    return problem_set(problem, "can't start the log threads");
}

void log_stop(void)
{
    if (reporter.started) {
        (void)sem_post(&reporter.stop);
        (void)pthread_join(reporter.thread, NULL);
        reporter.started = false;
    }
    /* Standard error stops last, so that it can tell of the decisions that were never written. */
    int64_t now = clock_wall().micros;
    struct timespec deadline = timespec_of(now + DECISIONS_FLUSH);
    stream_stop(&decisions, &deadline);
    report_losses();
    deadline = timespec_of(now + DECISIONS_FLUSH + EVENTS_FLUSH);
    stream_stop(&events, &deadline);
}
