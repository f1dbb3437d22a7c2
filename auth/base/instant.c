#include "auth/base/instant.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

/* A number in a timestamp: the text before it, how many digits it has, and its largest value. */
struct time_field {
    const char *before;
    size_t fewest_digits;
    size_t most_digits;
    int largest;
    int *value;
};

static bool take_time_fields(struct span *text, const struct time_field *fields, size_t count)
{
    for (const struct time_field *field = fields; field < fields + count; field++) {
        if (!span_take_prefix(text, field->before))
            return false;
        struct span digits = span_take_while(text, is_digit);
        if (digits.size < field->fewest_digits || digits.size > field->most_digits)
            return false;
        uint64_t value;
        if (!span_to_number(digits, (uint64_t)field->largest, &value))
            return false;
        *field->value = (int)value;
    }
    return true;
}

/* Takes 2030-01-02T03:04:05, and gives its seconds since 1970 as if it were UTC. */
static bool take_date_and_time(struct span *text, int64_t *seconds)
{
    struct tm time = {0};
    int year = 0;
    int month = 0;
    const struct time_field fields[] = {
        {"", 4, 4, 9999, &year},        /* Go refuses a longer year */
        {"-", 2, 2, 12, &month},        /* month 00 is refused below */
        {"-", 2, 2, 31, &time.tm_mday}, /* and so is a day that the month lacks */
        {"T", 1, 2, 23, &time.tm_hour}, /* Go takes a one-digit hour, and refuses a lower-case t */
        {":", 2, 2, 59, &time.tm_min},  /* minutes and seconds need both digits */
        {":", 2, 2, 59, &time.tm_sec},  /* Go refuses a leap second */
    };
    if (!take_time_fields(text, fields, COUNT_OF(fields)))
        return false;
    time.tm_year = year - 1900;
    time.tm_mon = month - 1;
    *seconds = timegm(&time);

    /* timegm moves an impossible date, such as 30 February, into another month. */
    return time.tm_mon == month - 1;
}

/* 0.DIGITS of a unit, rounded down. It starts from the last digit, so no number of digits can overflow. */
static int64_t fraction_of(struct span digits, int64_t unit)
{
    int64_t part = 0;
    for (size_t i = digits.size; i > 0; i--)
        part = (part + (digits.data[i - 1] - '0') * unit) / 10;
    return part;
}

/* Takes a fraction of a second, if there is one. Go allows a comma in place of the dot. */
static bool take_fraction(struct span *text, int64_t *micros)
{
    *micros = 0;
    bool present = span_take_prefix(text, ".");
    if (!present)
        present = span_take_prefix(text, ",");
    if (!present)
        return true;
    struct span digits = span_take_while(text, is_digit);
    *micros = fraction_of(digits, SECOND);
    return digits.size > 0;
}

/* Takes Z, +01:00 or -01:00, and gives how far that is ahead of UTC. Go allows 24 hours and 60 minutes. */
static bool take_offset(struct span *text, int64_t *offset)
{
    *offset = 0;
    if (span_take_prefix(text, "Z"))
        return true;

    int64_t sign = 1;
    if (span_take_prefix(text, "-"))
        sign = -1;
    else if (!span_take_prefix(text, "+"))
        return false;

    int hours = 0;
    int minutes = 0;
    const struct time_field fields[] = {{"", 2, 2, 24, &hours}, {":", 2, 2, 60, &minutes}};
    if (!take_time_fields(text, fields, COUNT_OF(fields)))
        return false;
    *offset = sign * (hours * HOUR + minutes * MINUTE);
    return true;
}

bool instant_parse(struct span text, struct instant *out)
{
    int64_t seconds;
    int64_t micros;
    int64_t offset;
    if (!take_date_and_time(&text, &seconds))
        return false;
    if (!take_fraction(&text, &micros))
        return false;
    if (!take_offset(&text, &offset))
        return false;
    if (text.size > 0)
        return false;
    out->micros = seconds * SECOND + micros - offset;
    return true;
}

/* Takes a unit of Go's durations, and returns its length in nanoseconds, or 0 if there is none. */
static int64_t take_duration_unit(struct span *text)
{
    static const struct {
        const char *name;
        int64_t nanos;
    } units[] = {
        {"ns", 1},
        {"us", 1000},
        {"\u00b5s", 1000},          /* the micro sign */
        {"\u03bcs", 1000},          /* the Greek letter mu */
        {"ms", 1000 * MILLISECOND}, /* it must be tried before m */
        {"s", 1000 * SECOND},
        {"m", 1000 * MINUTE},
        {"h", 1000 * HOUR},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (span_take_prefix(text, units[i].name))
            return units[i].nanos;
    }
    return 0;
}

/* Takes a number and its unit, such as 90s, 1.5h or .5m. */
static bool take_duration_term(struct span *text, int64_t *nanos)
{
    struct span whole = span_take_while(text, is_digit);
    struct span fraction = SPAN("");
    if (span_take_prefix(text, "."))
        fraction = span_take_while(text, is_digit);
    if (whole.size + fraction.size == 0)
        return false;
    int64_t unit = take_duration_unit(text);
    if (unit == 0)
        return false;

    uint64_t count = 0;
    if (whole.size > 0) {
        if (!span_to_number(whole, INT64_MAX, &count))
            return false;
    }
    if (__builtin_mul_overflow(count, unit, nanos))
        return false;
    return !__builtin_add_overflow(*nanos, fraction_of(fraction, unit), nanos);
}

bool duration_parse(struct span text, int64_t *out)
{
    span_take_prefix(&text, "+");

    /* Zero is the only number that needs no unit. */
    if (span_is(text, "0")) {
        *out = 0;
        return true;
    }

    int64_t nanos = 0;
    do {
        int64_t term;
        if (!take_duration_term(&text, &term))
            return false;
        if (__builtin_add_overflow(nanos, term, &nanos))
            return false;
    } while (text.size > 0);
    *out = nanos / 1000;
    return true;
}

static struct time_text format_in_utc(struct instant instant, bool with_millis)
{
    /* Before 1970, % gives a negative remainder. This one is always from zero up. */
    int64_t micros = (instant.micros % SECOND + SECOND) % SECOND;
    time_t seconds = (instant.micros - micros) / SECOND;
    struct tm time = {0};
    (void)gmtime_r(&seconds, &time);

    /* The year is written apart, since strftime's %Y does not pad it to four digits. */
    char after_year[16];
    (void)strftime(after_year, sizeof after_year, "-%m-%dT%H:%M:%S", &time);
    char millis[16] = "";
    if (with_millis)
        (void)snprintf(millis, sizeof millis, ".%03d", (int)(micros / MILLISECOND));

    struct time_text out;
    (void)snprintf(out.text, sizeof out.text, "%04d%s%sZ", time.tm_year + 1900, after_year, millis);
    return out;
}

struct time_text instant_format(struct instant instant)
{
    return format_in_utc(instant, false);
}

struct time_text instant_format_millis(struct instant instant)
{
    return format_in_utc(instant, true);
}

struct time_text duration_format(int64_t duration)
{
    static const int64_t units[] = {24 * HOUR, HOUR, MINUTE, SECOND};
    static const char names[] = "dhms";

    /* Find the largest unit that fits, and then how many of the next unit are left over. */
    size_t unit = 0;
    while (units[unit] > duration && units[unit] > SECOND)
        unit++;
    int64_t count = duration / units[unit];
    int rest = 0;
    if (units[unit] > SECOND)
        rest = (int)(duration % units[unit] / units[unit + 1]);

    struct time_text out;
    if (rest > 0)
        (void)snprintf(out.text, sizeof out.text, "%" PRId64 "%c%d%c", count, names[unit], rest,
                       names[unit + 1]);
    else
        (void)snprintf(out.text, sizeof out.text, "%" PRId64 "%c", count, names[unit]);
    return out;
}
