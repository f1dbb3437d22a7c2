#include "auth/base/span.h"

#include "support/heap.h"
#include "support/suite.h"

#include <ctype.h>
#include <stdlib.h>

TEST(spans_compare_by_length_and_see_past_nul)
{
    EXPECT(!span_equal(SPAN("a\0b"), SPAN("a\0c")));
    EXPECT(!span_is(SPAN("a\0"), "a"));
    EXPECT(span_equal((struct span){0}, span_of(NULL)));
    EXPECT(span_contains(SPAN("a\0b"), 'b') && !span_contains((struct span){0}, '\0'));
}

TEST(a_prefix_or_suffix_is_taken_only_when_whole)
{
    struct span span = SPAN("a.yaml");
    EXPECT(!span_take_suffix(&span, "aa.yaml") && !span_take_suffix(&span, ".json"));
    EXPECT(!span_take_prefix(&span, "a.yamll") && !span_take_prefix(&span, "b"));
    EXPECT(span_take_suffix(&span, "ml") && span_take_prefix(&span, "a."));
    EXPECT_SPAN(span, "ya");
}

TEST(trimming_leaves_inner_space)
{
    EXPECT_SPAN(span_trim(SPAN(" \t\r\na b\v\f")), "a b");
    EXPECT_SPAN(span_trim(SPAN("  ")), "");
}

TEST(splitting_keeps_empty_items_but_finds_none_in_nothing)
{
    struct span item;
    struct splitter items = span_split(SPAN(",a,"), ',');
    const char *expected[] = {"", "a", ""};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        EXPECT(splitter_next(&items, &item) && span_is(item, expected[i]));
    EXPECT(!splitter_next(&items, &item));
    items = span_split(SPAN(""), ',');
    EXPECT(!splitter_next(&items, &item));
}

TEST(a_number_is_digits_alone_and_never_wraps)
{
    uint64_t value;
    EXPECT(span_to_number(SPAN("18446744073709551615"), UINT64_MAX, &value) && value == UINT64_MAX);
    EXPECT(span_to_number(SPAN("007"), 7, &value) && !span_to_number(SPAN("8"), 7, &value));
    const char *bad[] = {"", "+1", "-1", " 1", "1 ", "0x1", "18446744073709551616", "184467440737095516150"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!span_to_number(span_of(bad[i]), UINT64_MAX, &value), "%s", bad[i]);
}

TEST(character_classes_are_those_of_the_c_locale)
{
    for (int byte = 0; byte < 256; byte++) {
        EXPECT(is_digit((char)byte) == !!isdigit(byte));
        EXPECT(is_lower_or_digit((char)byte) == (isdigit(byte) || islower(byte)));
        EXPECT(is_letter_or_digit((char)byte) == !!isalnum(byte));
        EXPECT(is_space((char)byte) == !!isspace(byte));
    }
}

static void copy_short_of_memory(void)
{
    faults_begin();
    char *two = span_copy((struct span){"abc", 2});
    char *none = span_copy((struct span){0});
    EXPECT(faults_end() == (!two || !none));
    EXPECT(!two || strcmp(two, "ab") == 0);
    EXPECT(!none || none[0] == '\0');
    free(two);
    free(none);
}

TEST(a_copy_is_a_c_string_or_null)
{
    fail_each_allocation("span_copy", HEAP_OWN, copy_short_of_memory);
}

TEST(visible_ascii_has_no_space_control_or_high_byte)
{
    EXPECT(span_all(SPAN("!a~"), is_visible_ascii));
    EXPECT(!is_visible_ascii(' '));
    EXPECT(!is_visible_ascii('\x7f'));
    EXPECT(!is_visible_ascii('\x80'));
}
