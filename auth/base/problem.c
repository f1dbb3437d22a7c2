#include "auth/base/problem.h"

#include "auth/base/printable.h"

#include <stdarg.h>

/* The text is written first, since the arguments may point into the problem. */
__attribute__((format(printf, 2, 0))) static void problem_describe(struct problem *problem,
                                                                   const char *format, va_list arguments)
{
    printable_format(problem->text, sizeof problem->text, format, arguments);
    problem->line = 0;
    problem->too_large = false;
    problem->no_memory = false;
}

bool problem_set(struct problem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    problem_describe(problem, format, arguments);
    va_end(arguments);
    return false;
}

bool problem_at(struct problem *problem, unsigned line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    problem_describe(problem, format, arguments);
    va_end(arguments);
    problem->line = line;
    return false;
}

bool problem_too_large(struct problem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    problem_describe(problem, format, arguments);
    va_end(arguments);
    problem->too_large = true;
    return false;
}

bool problem_no_memory(struct problem *problem)
{
    *problem = (struct problem){.text = "out of memory", .no_memory = true};
    return false;
}

bool problem_locate(struct problem *problem, const char *place)
{
    struct problem inner = *problem;
    if (inner.line > 0)
        problem_set(problem, "%s:%u: %s", place, inner.line, inner.text);
    else
        problem_set(problem, "%s: %s", place, inner.text);
    problem->too_large = inner.too_large;
    problem->no_memory = inner.no_memory;
    return false;
}
