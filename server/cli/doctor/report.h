/* doctor's output: a line for each check as it ends, and under any that is not ok, what to do. */
#pragma once

#include "auth/base/problem.h"

enum grade {
    GRADE_FAIL,
    GRADE_WARN,
    GRADE_UNKNOWN,
    GRADE_OK,
};

enum gate_state {
    GATE_UNKNOWN,
    GATE_NOT_WIRED,
    GATE_BROKEN,
    GATE_OBSERVING,
    GATE_DENYING,
};

struct report {
    unsigned counts[GRADE_OK + 1];

    /* What earlier checks have found, where the advice of a later one depends on it. */
    bool webhook_can_grant; /* bootgate answered, with a live cache and without --observe. */
    bool nodes_unreadable;  /* bootgate said that it can't read this cluster's Nodes. */
    enum gate_state gate;
};

/* Whatever these format is made printable. A remedy is our own text, and may have several lines. */
void report_heading(const char *format, ...) PROBLEM_FORMAT(1);
void report_ok(struct report *report, const char *check, const char *format, ...) PROBLEM_FORMAT(3);
void report_trouble(struct report *report, enum grade grade, const char *check, const char *remedy,
                    const char *format, ...) PROBLEM_FORMAT(5);
