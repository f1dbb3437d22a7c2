/* Times, against a second parser that shares nothing with the first; and durations, which must add up. */
#include "fuzz.h"

#include <regex.h>
#include <stdlib.h>

#define TWO "([0-9]{2})"

enum field {
    YEAR = 1,
    MONTH,
    DAY,
    HOURS,
    MINUTES,
    SECONDS,
    FRACTION,
    ZONE,
    ZONE_HOURS,
    ZONE_MINUTES,
    FIELDS
};

static int64_t days_in(int64_t year, int64_t month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

static int64_t days_before(int64_t year, int64_t month)
{
    int64_t days = 365 * year + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
    while (--month > 0)
        days += days_in(year, month);
    return days;
}

static bool model_parse(const char *text, int64_t *micros)
{
    static regex_t form;
    REQUIRE(form.re_nsub > 0 || regcomp(&form,
                                        "^([0-9]{4})-" TWO "-" TWO "T([0-9]{1,2}):" TWO ":" TWO
                                        "([.,][0-9]+)?(Z|[+-]" TWO ":" TWO ")$",
                                        REG_EXTENDED) == 0);
    regmatch_t at[FIELDS];
    if (regexec(&form, text, FIELDS, at, 0) != 0)
        return false;
    int64_t n[FIELDS] = {0};
    for (int i = YEAR; i < FIELDS; i++)
        n[i] = at[i].rm_so >= 0 ? strtol(text + at[i].rm_so, NULL, 10) : 0;
    if (n[MONTH] < 1 || n[MONTH] > 12 || n[DAY] < 1 || n[DAY] > days_in(n[YEAR], n[MONTH]) || n[HOURS] > 23 ||
        n[MINUTES] > 59 || n[SECONDS] > 59 || n[ZONE_HOURS] > 24 || n[ZONE_MINUTES] > 60)
        return false;
    for (int i = at[FRACTION].rm_so + 1; i <= at[FRACTION].rm_so + 6; i++)
        n[FRACTION] = n[FRACTION] * 10 + (i < at[FRACTION].rm_eo ? text[i] - '0' : 0);
    int64_t zone = n[ZONE_HOURS] * HOUR + n[ZONE_MINUTES] * MINUTE;
    *micros = (days_before(n[YEAR], n[MONTH]) - days_before(1970, 1) + n[DAY] - 1) * 24 * HOUR +
              n[HOURS] * HOUR + n[MINUTES] * MINUTE + n[SECONDS] * SECOND + n[FRACTION] +
              (text[at[ZONE].rm_so] == '-' ? zone : -zone);
    return true;
}

static void check_time(struct span input, const char *text)
{
    struct instant time;
    int64_t expected = 0;
    bool parsed = instant_parse(input, &time);
    REQUIRE(parsed == (strlen(text) == input.size && model_parse(text, &expected)));
    if (!parsed)
        return;
    REQUIRE(time.micros == expected);
    /* An offset can carry the first and last days out of the years that have four digits. */
    if (strncmp(text, "0000", 4) != 0 && strncmp(text, "9999", 4) != 0)
        REQUIRE(model_parse(instant_format_millis(time).text, &expected) && expected <= time.micros &&
                time.micros - expected < MILLISECOND);
}

static void check_duration(struct span input, char *text)
{
    int64_t duration;
    if (!duration_parse(input, &duration))
        return;
    REQUIRE(duration >= 0 && is_digit(duration_format(duration).text[0]));
    int64_t longer;
    memcpy(text + input.size, "1s", sizeof "1s");
    if (duration < 2000000 * HOUR)
        REQUIRE(duration_parse(span_of(text), &longer) && longer == duration + SECOND);
}

void fuzz_one(struct span input)
{
    char *text = calloc(1, input.size + sizeof "1s");
    REQUIRE(text);
    memcpy(text, input.data, input.size);
    check_time(input, text);
    check_duration(input, text);
    free(text);
}
