#include "support/suite.h"

#include "auth/digest.h"
#include "cache/decode/arena.h"
#include "support/heap.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TIMEOUT_SECONDS = 120,
    LONGEST_SHOWN = 1000,
};

static SRunner *runner;

/* A file's constructors run together, so a new name means a new suite. */
void suite_add(const char *suite, const TTest *test)
{
    static const char *current;
    static TCase *tests;
    if (!runner)
        runner = srunner_create(NULL);
    if (!current || strcmp(current, suite) != 0) {
        current = suite;
        tests = tcase_create(suite);
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
        Suite *created = suite_create(suite);
        suite_add_tcase(created, tests);
        srunner_add_suite(runner, created);
    }
    tcase_add_test(tests, test);
}

void fail_at(const char *file, int line, const char *format, ...)
{
    const char *fault = heap_describe_fault();
    char message[3 * LONGEST_SHOWN];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    _ck_assert_failed(file, line, "", "%s%s", message, fault);
    abort();
}

void expect_equal_at(const char *file, int line, const char *what, intmax_t actual, intmax_t expected)
{
    expect_at(file, line, actual == expected, "%s is %jd, not %jd", what, actual, expected);
}

void expect_span_at(const char *file, int line, struct span actual, const char *expected)
{
    expect_at(file, line, span_is(actual, expected), "got <%.*s>, not <%s>",
              actual.size < LONGEST_SHOWN ? (int)actual.size : LONGEST_SHOWN, actual.data, expected);
}

void expect_mention_at(const char *file, int line, const char *text, const char *part)
{
    expect_at(file, line, strstr(text, part), "<%s> is not in <%s>", part, text);
}

uint32_t random_below(uint32_t bound)
{
    static unsigned short state[3] = {1, 2, 3};
    return (uint32_t)nrand48(state) % bound;
}

/* Kept on a list, so that LeakSanitizer reports only the product's leaks. */
static char *lasting_text(size_t length)
{
    static struct kept {
        struct kept *older;
        char text[];
    } *volatile newest;
    struct kept *kept = heap_allocate_surely(sizeof *kept + length + 1);
    kept->older = newest;
    kept->text[length] = '\0';
    newest = kept;
    return kept->text;
}

const char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = lasting_text(length);
    va_start(arguments, format);
    (void)vsnprintf(text, length + 1, format, arguments);
    va_end(arguments);
    return text;
}

const char *repeated(const char *piece, size_t count)
{
    size_t length = strlen(piece) * count;
    char *text = lasting_text(length);
    (void)snprintf(text, length + 1, "%s", piece);
    for (size_t done = strlen(piece); done < length; done *= 2)
        memcpy(text + done, text, done < length - done ? done : length - done);
    return text;
}

int main(void)
{
    if (!heap_install())
        return EXIT_FAILURE;
    arena_install();
    if (!digest_choose_key())
        return EXIT_FAILURE;
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
