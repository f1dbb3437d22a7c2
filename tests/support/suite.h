/* TEST(name) { ... } defines a Check test and adds it to its file's suite, so that none can be left out.
 * Each test runs in a process of its own. */
#pragma once

#include "auth/base/buffer.h"
#include "auth/base/problem.h"

#include <check.h>
#include <string.h>

#define TEST(name)                                            \
    static const TTest *name;                                 \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        suite_add(SUITE, name);                               \
    }                                                         \
    START_TEST(name)

void suite_add(const char *suite, const TTest *test);

/* Unlike ck_assert, these cost nothing when they hold, so they suit loops. */
#define EXPECT(condition) expect_at(__FILE__, __LINE__, condition, "%s", #condition)
#define EXPECT_THAT(condition, ...) expect_at(__FILE__, __LINE__, condition, __VA_ARGS__)
#define EXPECT_EQUAL(actual, expected) \
    expect_equal_at(__FILE__, __LINE__, #actual, (intmax_t)(actual), (intmax_t)(expected))
#define EXPECT_TEXT(actual, expected) expect_span_at(__FILE__, __LINE__, span_of(actual), expected)
#define EXPECT_SPAN(actual, expected) expect_span_at(__FILE__, __LINE__, actual, expected)
#define EXPECT_MENTION(text, part) expect_mention_at(__FILE__, __LINE__, text, part)

_Noreturn void fail_at(const char *file, int line, const char *format, ...) PROBLEM_FORMAT(3);
#define expect_at(file, line, condition, ...) ((condition) ? (void)0 : fail_at(file, line, __VA_ARGS__))
void expect_equal_at(const char *file, int line, const char *what, intmax_t actual, intmax_t expected);
void expect_span_at(const char *file, int line, struct span actual, const char *expected);
void expect_mention_at(const char *file, int line, const char *text, const char *part);

/* The same numbers in every run. */
uint32_t random_below(uint32_t bound);

/* Text that lives until its test ends. */
const char *text_of(const char *format, ...) PROBLEM_FORMAT(1);
const char *repeated(const char *piece, size_t count);
