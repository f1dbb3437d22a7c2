#include "auth/base/printable.h"

#include "auth/base/public_words.h"
#include "support/sample.h"
#include "support/suite.h"

#include <jansson.h>

static const char *shown(const char *text, size_t size, enum concealment concealment)
{
    static char out[256];
    printable_write(out, size, span_of(text), concealment);
    return out;
}

TEST(control_and_direction_characters_are_spelled_out)
{
    EXPECT_TEXT(excerpt_of(SPAN("a\n\r\x1b[\x7f\0")).text, "a\\n\\x0d\\x1b[\\x7f\\x00");
    EXPECT_TEXT(excerpt_of(SPAN("\xc2\x9b\u2028\ufeff")).text, "\\u009b\\u2028\\ufeff");
    EXPECT_TEXT(excerpt_of(SPAN("\u00e9\u4e16\U0001f600")).text, "\u00e9\u4e16\U0001f600");
}

TEST(bytes_that_are_not_utf8_are_spelled_out)
{
    EXPECT_TEXT(excerpt_of(SPAN("\x80\xff\xc3(\xe4\xb8")).text, "\\x80\\xff\\xc3(\\xe4\\xb8");
    EXPECT_TEXT(excerpt_of(SPAN("\xc0\xaf")).text, "\\xc0\\xaf");
    EXPECT_TEXT(excerpt_of(SPAN("\xed\xa0\x80")).text, "\\xed\\xa0\\x80");
    EXPECT_TEXT(excerpt_of(SPAN("\xf4\x90\x80\x80")).text, "\\xf4\\x90\\x80\\x80");
}

TEST(a_message_keeps_a_tokens_id_and_long_names_but_hides_the_secret)
{
    EXPECT_TEXT(shown("/tokens/" SAMPLE_TOKEN "/x", 256, CONCEAL_TOKENS), "/tokens/abcdef.[hidden]/x");
    EXPECT_TEXT(shown("x" SAMPLE_TOKEN "Z", 256, CONCEAL_TOKENS), "xabcdef.[hidden]");
    EXPECT_TEXT(shown("cluster/averyverylongclustername", 256, CONCEAL_TOKENS),
                "cluster/averyverylongclustername");
}

TEST(an_excerpt_hides_any_sixteen_letters_and_digits)
{
    EXPECT_TEXT(excerpt_of(SPAN("0123456789abcde " SAMPLE_SECRET)).text, "0123456789abcde [hidden]");
}

TEST(a_cut_is_marked_and_never_splits_a_character_or_shows_part_of_a_secret)
{
    EXPECT_TEXT(shown(repeated("\u4e16", 6), 17, CONCEAL_TOKENS), "\u4e16\u4e16\u4e16\u4e16...");
    EXPECT_TEXT(shown(SAMPLE_TOKEN, 16, CONCEAL_TOKENS), "abcdef....");
}

TEST(any_bytes_become_utf8_that_fits_and_has_no_control_character)
{
    for (int round = 0; round < 5000; round++) {
        char input[40] = "";
        for (size_t i = 0; i + 1 < sizeof input; i++)
            input[i] = (char)(random_below(2) ? 0x80 + random_below(64) : 1 + random_below(255));
        size_t size = 16 + random_below(150);
        const char *text = shown(input, size, CONCEAL_LONG_RUNS);
        json_t *utf8 = json_string(text);
        EXPECT(utf8 && strlen(text) < size);
        json_decref(utf8);
        for (; *text; text++)
            EXPECT((unsigned char)*text >= ' ' && *text != '\x7f');
    }
}

TEST(a_long_key_is_shown_only_where_it_is_a_camel_case_word)
{
    EXPECT_TEXT(excerpt_of_key("requireExpiration").text, "requireExpiration");
    EXPECT_TEXT(excerpt_of_key("abcdefghijklmnop").text, "[hidden]");
    EXPECT_TEXT(excerpt_of_key("abcdefghijklmnopGroups").text, "[hidden]");
    EXPECT_TEXT(excerpt_of_key("0123456789abcdeF").text, "[hidden]");
    EXPECT_TEXT(excerpt_of_key("YWFhYWFhYWFhYWFhYWFhYQ==").text, "[hidden]==");
}

TEST(a_public_word_is_shown_only_in_paths_and_messages)
{
    struct span text = SPAN("cluster.productionpayments abcdef.0123456789abcdef");
    char out[128];
    EXPECT(public_words_add("cluster.productionpayments"));
    printable_write(out, sizeof out, text, CONCEAL_TOKENS);
    EXPECT(span_is(span_of(out), "cluster.productionpayments abcdef.[hidden]"));
    printable_write(out, sizeof out, text, CONCEAL_TOKENS_AND_NAMES);
    EXPECT(span_is(span_of(out), "cluster.[hidden] abcdef.[hidden]"));
    printable_write(out, sizeof out, text, CONCEAL_LONG_RUNS);
    EXPECT(span_is(span_of(out), "cluster.[hidden] abcdef.[hidden]"));
    public_words_remove("cluster.productionpayments");
}
