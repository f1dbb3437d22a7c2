#include "server/log/last_line.h"

#include <string.h>

enum {
    TIME_LENGTH = sizeof "2030-01-02T03:04:05.678Z" - 1
};

static bool is_review_with_id(const struct decision *decision)
{
    return !decision->from_gate && decision->id != 0;
}

static bool copy_if_it_fits(char *out, size_t size, const char *text)
{
    return memccpy(out, text, '\0', size) != NULL;
}

/* Returns where the key's value starts, or zero unless it has that length. A key can't be mistaken for part
 * of a value, where every quote is escaped. */
static size_t find_value(struct span line, struct span key, size_t length)
{
    const char *found = memmem(line.data, line.size, key.data, key.size);
    if (!found)
        return 0;
    size_t start = (size_t)(found - line.data) + key.size;
    if (memchr(line.data + start, '"', line.size - start) != line.data + start + length)
        return 0;
    return start;
}

void last_line_keep(struct last_line *last, const struct decision *decision, struct span line)
{
    last->size = 0;
    if (!is_review_with_id(decision) || line.size > sizeof last->text)
        return;
    if (!copy_if_it_fits(last->cluster, sizeof last->cluster, decision->cluster))
        return;
    if (!copy_if_it_fits(last->caller, sizeof last->caller, decision->caller))
        return;
    if (!copy_if_it_fits(last->peer, sizeof last->peer, decision->peer))
        return;
    last->time_at = find_value(line, SPAN("{\"time\":\""), TIME_LENGTH);
    last->id_at = find_value(line, SPAN(",\"tokenID\":\""), TOKEN_ID_LENGTH);
    if (last->time_at == 0 || last->id_at == 0)
        return;
    last->reason = decision->reason;
    last->observed = decision->observed;
    last->held = decision->held;
    memcpy(last->text, line.data, line.size);
    last->size = line.size;
}

static bool last_line_matches(const struct last_line *last, const struct decision *decision)
{
    if (last->size == 0 || !is_review_with_id(decision))
        return false;
    if (last->reason != decision->reason)
        return false;
    if (last->observed != decision->observed || last->held != decision->held)
        return false;
    if (strcmp(last->cluster, decision->cluster) != 0)
        return false;
    if (strcmp(last->caller, decision->caller) != 0)
        return false;
    return strcmp(last->peer, decision->peer) == 0;
}

/* A busy thread writes many lines in one millisecond, and formats their time once. */
static const char *time_text_of(struct instant time)
{
    static _Thread_local int64_t millisecond_started;
    static _Thread_local struct time_text text;
    int64_t since = time.micros - millisecond_started;
    if (millisecond_started <= 0 || since < 0 || since >= MILLISECOND) {
        text = instant_format_millis(time);
        millisecond_started = time.micros - time.micros % MILLISECOND;
    }
    return text.text;
}

struct span last_line_reuse(struct last_line *last, const struct decision *decision)
{
    if (!last_line_matches(last, decision))
        return (struct span){0};
    const char *time = time_text_of(decision->time);
    if (strlen(time) != TIME_LENGTH)
        return (struct span){0};
    memcpy(last->text + last->time_at, time, TIME_LENGTH);
    memcpy(last->text + last->id_at, token_id_format(decision->id).text, TOKEN_ID_LENGTH);
    return (struct span){last->text, last->size};
}
