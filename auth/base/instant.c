#include "auth/base/instant.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

/* Takes a run of least to most digits, whose value is at most maximum. */
static bool take_number(struct span *text, size_t least, size_t most, int maximum, int *out)
{
    struct span digits = span_take_while(text, is_digit);
    uint64_t value;
    if (digits.size < least || digits.size > most || !span_to_number(digits, (uint64_t)maximum, &value))
        return false;
    *out = (int)value;
    return true;
}

static bool take_date_and_time(struct span *text, int64_t *seconds)
{
    struct tm time = {0};
    if (!(take_number(text, 4, 4, 9999, &time.tm_year) && span_take_prefix(text, "-") &&
          take_number(text, 2, 2, 12, &time.tm_mon) && span_take_prefix(text, "-") &&
          take_number(text, 2, 2, 31, &time.tm_mday) && span_take_prefix(text, "T") &&
          take_number(text, 1, 2, 23, &time.tm_hour) && span_take_prefix(text, ":") &&
          take_number(text, 2, 2, 59, &time.tm_min) && span_take_prefix(text, ":") &&
          take_number(text, 2, 2, 59, &time.tm_sec)))
        return false;
    time.tm_year -= 1900;
    int month = --time.tm_mon;
    *seconds = timegm(&time);
    /* timegm moves an impossible date into another month. */
    return time.tm_mon == month;
}

static int64_t fraction_of(struct span digits, int64_t unit)
{
    int64_t part = 0;
    for (size_t i = digits.size; i > 0; i--)
        part = (part + (digits.data[i - 1] - '0') * unit) / 10;
    return part;
}

static bool take_offset(struct span *text, int64_t *offset)
{
    *offset = 0;
    if (span_take_prefix(text, "Z"))
        return true;
    bool west = span_take_prefix(text, "-");
    int hours;
    int minutes;
    if (!((west || span_take_prefix(text, "+")) && take_number(text, 2, 2, 24, &hours) &&
          span_take_prefix(text, ":") && take_number(text, 2, 2, 60, &minutes)))
        return false;
    *offset = (hours * HOUR + minutes * MINUTE) * (west ? -1 : 1);
    return true;
}

bool instant_parse(struct span text, struct instant *out)
{
    int64_t seconds;
    int64_t offset;
    struct span fraction = {0};
    if (!take_date_and_time(&text, &seconds))
        return false;
    if (span_take_prefix(&text, ".") || span_take_prefix(&text, ",")) {
        fraction = span_take_while(&text, is_digit);
        if (fraction.size == 0)
            return false;
    }
    if (!take_offset(&text, &offset) || text.size > 0)
        return false;
    out->micros = seconds * SECOND + fraction_of(fraction, SECOND) - offset;
    return true;
}

static int64_t take_unit_in_nanos(struct span *text)
{
    static const struct {
        const char *name;
        int64_t nanos;
    } units[] = {{"ns", 1},
                 {"us", 1000},
                 {"\u00b5s", 1000},
                 {"\u03bcs", 1000},
                 {"ms", 1000 * MILLISECOND},
                 {"s", 1000 * SECOND},
                 {"m", 1000 * MINUTE},
                 {"h", 1000 * HOUR}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (span_take_prefix(text, units[i].name))
            return units[i].nanos;
    return 0;
}

static bool take_term(struct span *text, int64_t *nanos)
{
    struct span whole = span_take_while(text, is_digit);
    struct span fraction = span_take_prefix(text, ".") ? span_take_while(text, is_digit) : SPAN("");
    int64_t unit = take_unit_in_nanos(text);
    if (unit == 0 || whole.size + fraction.size == 0)
        return false;
    uint64_t count = 0;
    return (whole.size == 0 || span_to_number(whole, INT64_MAX, &count)) &&
           !__builtin_mul_overflow(count, unit, nanos) &&
           !__builtin_add_overflow(*nanos, fraction_of(fraction, unit), nanos);
}

bool duration_parse(struct span text, int64_t *out)
{
    int64_t total = 0;
    span_take_prefix(&text, "+");
    if (!span_is(text, "0")) {
        do {
            int64_t term;
            if (!take_term(&text, &term) || __builtin_add_overflow(total, term, &total))
                return false;
        } while (text.size > 0);
    }
    *out = total / 1000;
    return true;
}

static struct time_text format(struct instant instant, bool with_millis)
{
    int64_t within = (instant.micros % SECOND + SECOND) % SECOND;
    time_t seconds = (instant.micros - within) / SECOND;
    struct tm time = {0};
    (void)gmtime_r(&seconds, &time);
    struct time_text out;
    size_t size =
        (size_t)snprintf(out.text, sizeof out.text, "%04d", time.tm_year + 1900); /* %Y does not pad */
    size += strftime(out.text + size, sizeof out.text - size, "-%m-%dT%H:%M:%SZ", &time) - 1;
    if (with_millis)
        (void)snprintf(out.text + size, sizeof out.text - size, ".%03dZ", (int)(within / MILLISECOND));
    return out;
}

struct time_text instant_format(struct instant instant)
{
    return format(instant, false);
}

struct time_text instant_format_millis(struct instant instant)
{
    return format(instant, true);
}

struct time_text duration_format(int64_t duration)
{
    static const int64_t units[] = {24 * HOUR, HOUR, MINUTE, SECOND};
    static const char names[] = "dhms";
    size_t unit = 0;
    while (units[unit] > duration && units[unit] > SECOND)
        unit++;
    struct time_text out;
    size_t size =
        (size_t)snprintf(out.text, sizeof out.text, "%" PRId64 "%c", duration / units[unit], names[unit]);
    int rest = units[unit] > SECOND ? (int)(duration % units[unit] / units[unit + 1]) : 0;
    if (rest > 0)
        (void)snprintf(out.text + size, sizeof out.text - size, "%d%c", rest, names[unit + 1]);
    return out;
}
