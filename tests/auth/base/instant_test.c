#include "auth/base/instant.h"

#include "support/sample.h"
#include "support/suite.h"

TEST(times_are_read_as_go_reads_them)
{
    static const struct {
        const char *text;
        int64_t micros;
    } cases[] = {
        {"1970-01-01T00:00:00Z", 0},
        {"1969-12-31T23:59:59.5Z", -SECOND / 2},
        {"1970-01-01T1:02:03Z", HOUR + 2 * MINUTE + 3 * SECOND},
        {"1970-01-01T00:00:00,25Z", SECOND / 4},
        {"1970-01-01T00:00:00.0000019999999999999999999Z", 1},
        {"1970-01-01T00:00:00+24:00", -24 * HOUR},
        {"1970-01-01T00:00:00-00:60", HOUR},
        {"1970-01-01T00:00:00-24:60", 25 * HOUR},
        {"2000-02-29T00:00:00Z", 951782400 * SECOND},
        {"2038-01-19T03:14:08Z", 2147483648 * SECOND},
        {"0000-01-01T00:00:00Z", -62167219200 * SECOND},
        {"9999-12-31T23:59:59Z", 253402300799 * SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_THAT(time_of(cases[i].text).micros == cases[i].micros, "%s", cases[i].text);
}

TEST(times_that_go_refuses_are_refused)
{
    const char *bad[] = {"24h",
                         "2030-01-01t00:00:00Z",
                         "2030-01-01T00:00:00z",
                         "2030-01-01 00:00:00Z",
                         " 2030-01-01T00:00:00Z",
                         "2030-01-01T00:00:00Z\n",
                         "203-01-01T00:00:00Z",
                         "10000-01-01T00:00:00Z",
                         "+030-01-01T00:00:00Z",
                         "2030-1-01T00:00:00Z",
                         "2030-00-01T00:00:00Z",
                         "2030-13-01T00:00:00Z",
                         "2030-01-1T00:00:00Z",
                         "2030-01-00T00:00:00Z",
                         "2030-01-32T00:00:00Z",
                         "2030-04-31T00:00:00Z",
                         "2030-02-29T00:00:00Z",
                         "2100-02-29T00:00:00Z",
                         "2030-01-01T24:00:00Z",
                         "2030-01-01T000:00:00Z",
                         "2030-01-01T00:0:00Z",
                         "2030-01-01T00:60:00Z",
                         "2030-01-01T00:00:0Z",
                         "2016-12-31T23:59:60Z",
                         "2030-01-01T00:00:00.Z",
                         "2030-01-01T00:00:00.1,2Z",
                         "2030-01-01T00:00:00+25:00",
                         "2030-01-01T00:00:00+00:61",
                         "2030-01-01T00:00:00+0100",
                         "2030-01-01T00:00:00+1:00",
                         "2030-01-01T00:00:00Z+01:00"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!instant_parse(span_of(bad[i]), &(struct instant){0}), "%s", bad[i]);
}

TEST(a_time_cut_short_anywhere_is_refused)
{
    const struct span whole = SPAN("2030-01-02T03:04:05.6+07:08");
    for (size_t size = 0; size <= whole.size; size++)
        EXPECT(instant_parse((struct span){whole.data, size}, &(struct instant){0}) == (size == whole.size));
}

TEST(times_are_written_in_utc_and_rounded_down)
{
    struct instant time = time_of("2030-01-02T04:04:05.6789+01:00");
    EXPECT_TEXT(instant_format(time).text, "2030-01-02T03:04:05Z");
    EXPECT_TEXT(instant_format_millis(time).text, "2030-01-02T03:04:05.678Z");
    EXPECT_TEXT(instant_format_millis((struct instant){-1}).text, "1969-12-31T23:59:59.999Z");
}

static int64_t duration_of(const char *text)
{
    int64_t duration;
    EXPECT_THAT(duration_parse(span_of(text), &duration), "%s", text);
    return duration;
}

TEST(durations_are_read_as_go_reads_them)
{
    EXPECT_EQUAL(duration_of("0"), 0);
    EXPECT_EQUAL(duration_of("+7\u03bcs"), 7);
    EXPECT_EQUAL(duration_of("1h30m"), 90 * MINUTE);
    EXPECT_EQUAL(duration_of("1s1h1s"), HOUR + 2 * SECOND);
    EXPECT_EQUAL(duration_of("1.5h"), 90 * MINUTE);
    EXPECT_EQUAL(duration_of(".5s"), SECOND / 2);
    EXPECT_EQUAL(duration_of("5.s"), 5 * SECOND);
    EXPECT_EQUAL(duration_of("1ms2us3\u00b5s500ns600ns"), 1006);
    EXPECT_EQUAL(duration_of("2562047h47m16.854775807s"), INT64_MAX / 1000);
}

TEST(a_duration_that_is_malformed_negative_or_too_long_is_refused)
{
    const char *bad[] = {"",
                         "5",
                         "00",
                         "s",
                         ".s",
                         "1d",
                         "1H",
                         "-1s",
                         "1h 30m",
                         "1h30",
                         "1e3s",
                         "1..5s",
                         "2562048h",
                         "2562047.9h",
                         "2562047h47m16.854775808s",
                         "9223372036854775808ns"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!duration_parse(span_of(bad[i]), &(int64_t){0}), "%s", bad[i]);
}

TEST(a_duration_is_shown_in_its_two_largest_units)
{
    EXPECT_TEXT(duration_format(0).text, "0s");
    EXPECT_TEXT(duration_format(MINUTE - 1).text, "59s");
    EXPECT_TEXT(duration_format(5 * MINUTE + 6 * SECOND).text, "5m6s");
    EXPECT_TEXT(duration_format(HOUR + SECOND).text, "1h");
    EXPECT_TEXT(duration_format(76 * HOUR + MINUTE).text, "3d4h");
}

TEST(an_early_year_is_written_with_four_digits)
{
    EXPECT_TEXT(instant_format(time_of("0001-01-01T00:00:00Z")).text, "0001-01-01T00:00:00Z");
    EXPECT_TEXT(instant_format_millis(time_of("0300-03-02T03:04:02Z")).text, "0300-03-02T03:04:02.000Z");
}
