#include "server/cli/doctor/report.h"

#include "auth/base/printable.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    GRADE_WIDTH = 8,
    LINE_LONGEST = 2048,
};

static __attribute__((format(printf, 1, 0))) void print_report_line(const char *format, va_list arguments)
{
    char shown[LINE_LONGEST];
    printable_format(shown, sizeof shown, format, arguments);
    puts(shown);
}

static void begin_check(struct report *report, enum grade grade, const char *check)
{
    static const char *const names[] = {
        [GRADE_FAIL] = "FAIL", [GRADE_WARN] = "warn", [GRADE_UNKNOWN] = "unknown", [GRADE_OK] = "ok"};
    report->counts[grade]++;
    printf("%-*s%s: ", GRADE_WIDTH, names[grade], check);
}

void report_heading(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_report_line(format, arguments);
    va_end(arguments);
}

void report_ok(struct report *report, const char *check, const char *format, ...)
{
    begin_check(report, GRADE_OK, check);
    va_list arguments;
    va_start(arguments, format);
    print_report_line(format, arguments);
    va_end(arguments);
}

void report_trouble(struct report *report, enum grade grade, const char *check, const char *remedy,
                    const char *format, ...)
{
    begin_check(report, grade, check);
    va_list arguments;
    va_start(arguments, format);
    print_report_line(format, arguments);
    va_end(arguments);
    struct splitter lines = span_split(span_of(remedy), '\n');
    for (struct span line; splitter_next(&lines, &line);)
        printf("%*s%.*s\n", GRADE_WIDTH, "", (int)line.size, line.data);
}
