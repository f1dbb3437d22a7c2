#include "server/log/log.h"

#include "cache/clock.h"
#include "cache/decode/document.h"
#include "server/log/stream.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#define EVENT_LIMIT (32 * KIB)
enum {
    FLUSH_SECONDS = 2,
    MOST_PER_SECOND = 10,
    DECISION_SIZE = 2048, /* two names of 320, and short fields */
};

static struct stream decisions = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct stream events = {.lock = PTHREAD_MUTEX_INITIALIZER};
static char replica[HOST_NAME_MAX + 1];

bool log_start(struct problem *problem)
{
    if (gethostname(replica, sizeof replica) != 0)
        return problem_set(problem, "can't read the host name: %m");
    for (char *byte = replica; *byte; byte++)
        if (!is_letter_or_digit(*byte) && *byte != '.')
            *byte = '-';
    return (stream_start(&events, STDERR_FILENO) && stream_start(&decisions, STDOUT_FILENO)) ||
           problem_set(problem, "can't start the log threads");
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

void log_event(enum log_level level, const char *event, const char *message, const struct log_field *fields,
               size_t count)
{
    struct problem printable;
    problem_set(&printable, "%s", message);
    json_t *object =
        json_pack("{ss ss ss ss}", "time", instant_format_millis(clock_wall()).text, "level",
                  level == LOG_ERROR ? "error" : "info", "event", event, "message", printable.text);
    bool whole = true;
    for (size_t i = 0; i < count && whole; i++)
        whole = !fields[i].value ||
                json_object_set_new(object, fields[i].name, json_string(fields[i].value)) == 0;
    struct buffer line = buffer_with_limit(EVENT_LIMIT);
    json_append(&line, object, JSON_COMPACT);
    buffer_append_text(&line, "\n");
    if (whole && buffer_ok(&line))
        stream_write(&events, buffer_span(&line));
    else
        events.dropped++;
    buffer_free(&line);
    json_decref(object);
}

bool log_throttle_allows(struct log_throttle *throttle)
{
    int64_t second = clock_monotonic() / SECOND;
    if (atomic_exchange(&throttle->second, second) != second)
        throttle->count = 0;
    return throttle->count++ < MOST_PER_SECOND;
}

static const char *time_text(struct instant time)
{
    static _Thread_local int64_t millisecond;
    static _Thread_local struct time_text text;
    if (time.micros / MILLISECOND != millisecond) {
        millisecond = time.micros / MILLISECOND;
        text = instant_format_millis(time);
    }
    return text.text;
}

/* Joined by hand, since this runs for every review. */
void log_decision(const struct decision *decision)
{
    const struct reason_info *reason = reason_info(decision->reason);
    struct token_id_text id = token_id_format(decision->id);
    const struct span pieces[] = {
        SPAN("{\"time\":\""),
        span_of(time_text(decision->time)),
        SPAN("\",\"cluster\":\""),
        span_of(decision->cluster),
        SPAN("\",\"tokenID\":\""),
        span_of(id.text),
        SPAN("\",\"answer\":\""),
        span_of(answer_name(reason->answer)),
        SPAN("\",\"reason\":\""),
        span_of(reason->name),
        SPAN("\",\"caller\":\""),
        span_of(decision->caller),
        SPAN("\",\"peer\":\""),
        span_of(decision->peer),
        SPAN("\",\"replica\":\""),
        span_of(replica),
        decision->observed ? SPAN("\",\"observe\":true}\n") : SPAN("\"}\n"),
    };
    char line[DECISION_SIZE];
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        if (pieces[i].size > sizeof line - size) {
            decisions.dropped++;
            return;
        }
        memcpy(line + size, pieces[i].data, pieces[i].size);
        size += pieces[i].size;
    }
    stream_write(&decisions, (struct span){line, size});
}

struct log_drops log_drops(void)
{
    return (struct log_drops){decisions.dropped, events.dropped};
}
