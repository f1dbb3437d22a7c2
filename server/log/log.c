#include "server/log/log.h"

#include "auth/base/printable.h"
#include "cache/clock.h"
#include "server/log/stream.h"

#include <jansson.h>
#include <limits.h>
#include <unistd.h>

enum {
    FLUSH_SECONDS = 2,
    MOST_PER_SECOND = 10,
    MESSAGE_SIZE = 768,
    EVENT_SIZE = 32 * 1024,
    DECISION_SIZE = 2048, /* A line has two names of about 320 bytes, and a few short fields. */
};

static struct stream decisions = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct stream events = {.lock = PTHREAD_MUTEX_INITIALIZER};
static char replica[HOST_NAME_MAX + 1];

bool log_start(struct problem *problem)
{
    if (gethostname(replica, sizeof replica) != 0)
        return problem_set(problem, "can't read the host name: %m");
    /* A host name may hold any bytes, and this one goes into logs and replies. */
    for (char *byte = replica; *byte; byte++)
        if (!is_letter_or_digit(*byte) && *byte != '.')
            *byte = '-';
    if (!stream_start(&events, STDERR_FILENO))
        return problem_set(problem, "can't start the log threads");
    if (!stream_start(&decisions, STDOUT_FILENO))
        return problem_set(problem, "can't start the log threads");
    return true;
}

void log_stop(void)
{
    struct timespec deadline = {0};
    (void)clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += FLUSH_SECONDS;
    stream_stop(&events, &deadline);
    stream_stop(&decisions, &deadline);
}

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

/* Queues the object as one line, which it formats in the space given. */
static bool queue_json_line(struct stream *stream, const json_t *object, char *space, size_t space_size)
{
    size_t size = json_dumpb(object, space, space_size, JSON_COMPACT);
    if (size == 0 || size >= space_size)
        return false;
    space[size] = '\n';
    stream_write(stream, (struct span){space, size + 1});
    return true;
}

void log_event(enum log_level level, const char *event, const char *message, const struct log_field *fields,
               size_t count)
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
    char line[EVENT_SIZE];
    bool queued = false;
    json_t *object = json_object();
    if (!object_add_fields(object, common, COUNT_OF(common)))
        goto out;
    if (!object_add_fields(object, fields, count))
        goto out;
    queued = queue_json_line(&events, object, line, sizeof line);
out:
    if (!queued)
        events.dropped++;
    json_decref(object);
}

bool log_throttle_allows(struct log_throttle *throttle)
{
    int64_t second = clock_monotonic() / SECOND;
    if (atomic_exchange(&throttle->second, second) != second)
        throttle->count = 0;
    unsigned earlier = atomic_fetch_add(&throttle->count, 1);
    return earlier < MOST_PER_SECOND;
}

void log_decision(const struct decision *decision)
{
    const struct reason_info *reason = reason_info(decision->reason);
    struct time_text time = instant_format_millis(decision->time);
    struct token_id_text id = token_id_format(decision->id);
    const struct log_field fields[] = {
        {"time", time.text},      {"cluster", decision->cluster},
        {"tokenID", id.text},     {"answer", answer_name(reason->answer)},
        {"reason", reason->name}, {"caller", decision->caller},
        {"peer", decision->peer}, {"replica", replica},
    };
    char line[DECISION_SIZE];
    bool queued = false;
    json_t *object = json_object();
    if (!object_add_fields(object, fields, COUNT_OF(fields)))
        goto out;
    if (decision->observed) {
        if (json_object_set_new_nocheck(object, "observe", json_true()) != 0)
            goto out;
    }
    if (decision->held) {
        if (json_object_set_new_nocheck(object, "held", json_true()) != 0)
            goto out;
    }
    queued = queue_json_line(&decisions, object, line, sizeof line);
out:
    if (!queued)
        decisions.dropped++;
    json_decref(object);
}

struct log_drops log_drops(void)
{
    return (struct log_drops){decisions.dropped, events.dropped};
}
