/* The project's one error convention: return false or NULL, and say why in a problem.
 * Its text is always printable (see printable.h). It is for people: no code inspects it. */
#pragma once

#include "auth/base/span.h"

struct problem {
    char text[768];
    unsigned line;  /* in the input, until problem_locate moves it into the text; 0 if none */
    bool too_large; /* the input passed a stated limit */
    bool no_memory; /* the input may be fine */
};

#define PROBLEM_FORMAT(index) __attribute__((format(printf, index, (index) + 1)))

/* All of these return false, for `return problem_set(...)`. Arguments may point into the problem. */
bool problem_set(struct problem *problem, const char *format, ...) PROBLEM_FORMAT(2);
bool problem_at(struct problem *problem, unsigned line, const char *format, ...) PROBLEM_FORMAT(3);
bool problem_too_large(struct problem *problem, const char *format, ...) PROBLEM_FORMAT(2);
bool problem_no_memory(struct problem *problem);

/* Puts "place: " or "place:LINE: " in front of the text, keeps the two flags, and returns false. */
bool problem_locate(struct problem *problem, const char *place);
