/* doctor's output: a line for each check as it ends, and under any that is not ok, what to do. */
#pragma once

#include "auth/base/problem.h"

enum grade {
    GRADE_FAIL,
    GRADE_WARN,
    GRADE_UNKNOWN,
    GRADE_OK,
};

struct report {
    unsigned counts[GRADE_OK + 1];
};

/* Whatever these format is made printable. A remedy is our own text, and may have several lines. */
void report_heading(const char *format, ...) PROBLEM_FORMAT(1);
void report_ok(struct report *report, const char *check, const char *format, ...) PROBLEM_FORMAT(3);
void report_trouble(struct report *report, enum grade grade, const char *check, const char *remedy,
                    const char *format, ...) PROBLEM_FORMAT(5);
