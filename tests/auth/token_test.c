#include "auth/token.h"

#include "support/sample.h"
#include "support/suite.h"

TEST(a_token_splits_into_its_id_and_secret)
{
    struct token token;
    EXPECT(token_parse(SPAN(SAMPLE_TOKEN), &token));
    EXPECT_TEXT(token_id_format(token.id).text, SAMPLE_ID);
    EXPECT_SPAN(token.secret, SAMPLE_SECRET);
}

TEST(each_position_takes_exactly_its_alphabet)
{
    for (size_t at = 0; at < sizeof SAMPLE_TOKEN - 1; at++) {
        const char *alphabet = at == TOKEN_ID_LENGTH ? "." : "0123456789abcdefghijklmnopqrstuvwxyz";
        for (int byte = 0; byte < 256; byte++) {
            char text[] = SAMPLE_TOKEN;
            text[at] = (char)byte;
            bool parsed = token_parse((struct span){text, sizeof text - 1}, &(struct token){0});
            EXPECT_THAT(parsed == (byte != 0 && strchr(alphabet, byte)), "byte %d at %zu", byte, at);
        }
    }
}

TEST(a_token_is_never_trimmed_or_cut_to_fit)
{
    const struct span others[] = {SPAN(""),
                                  SPAN(SAMPLE_ID),
                                  SPAN("abcdef.0123456789abcde"),
                                  SPAN(SAMPLE_TOKEN "0"),
                                  SPAN(SAMPLE_TOKEN "\n"),
                                  SPAN(SAMPLE_TOKEN "\0"),
                                  SPAN(" " SAMPLE_TOKEN),
                                  SPAN("abcde.f0123456789abcdef")};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT_THAT(!token_parse(others[i], &(struct token){0}), "%s", others[i].data);
}

TEST(ids_round_trip_and_sort_as_their_text_does)
{
    token_id last = id_of("zzzzzz");
    EXPECT_EQUAL(id_of("000000"), 1);
    EXPECT_EQUAL(last, 36LL * 36 * 36 * 36 * 36 * 36);
    for (int i = 0; i < 5000; i++) {
        token_id a = last - random_below(last);
        token_id b = 1 + random_below(last);
        EXPECT_EQUAL(id_of(token_id_format(a).text), a);
        EXPECT((strcmp(token_id_format(a).text, token_id_format(b).text) < 0) == (a < b));
    }
}

TEST(only_the_exact_secret_name_gives_an_id)
{
    EXPECT_EQUAL(token_id_of_secret_name(SPAN("bootstrap-token-abcdef")), id_of("abcdef"));
    const char *others[] = {"abcdef", "bootstrap-token-abcde", "bootstrap-token-abcdefg",
                            "bootstrap-token-ABCDEF", "bootstrap_token-abcdef"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT_THAT(token_id_of_secret_name(span_of(others[i])) == 0, "%s", others[i]);
}

TEST(a_malformed_token_gives_its_id_only_if_it_starts_like_one)
{
    static const char *const like[] = {"abcdef.0123456789ABCDEF",
                                       "ABCDEF.0123456789abcdef",
                                       "abcdef.0123456789abcde",
                                       "abcdef.",
                                       "abcdef",
                                       "abcdef.0123456789abcdef0",
                                       " \tabcdef.0123456789abcdef\n",
                                       "'abcdef'",
                                       "\"abcdef.0123456789abcdef\"",
                                       "K10c0ffee::abcdef.0123456789abcdef"};
    for (size_t i = 0; i < COUNT_OF(like); i++)
        EXPECT_THAT(token_id_of_malformed(span_of(like[i])) == token_id_parse(SPAN("abcdef")), "%s", like[i]);
    EXPECT_EQUAL(token_id_of_malformed(SPAN("K10abc.0")), token_id_parse(SPAN("k10abc")));

    static const char *const unlike[] = {"",
                                         "abcde",
                                         "abcdefg.0123456789abcdef",
                                         "abcdef-key",
                                         "ab0de_.0",
                                         "x abcdef.0123456789abcdef",
                                         "K10c0ffee::server:abcdef.0"};
    for (size_t i = 0; i < COUNT_OF(unlike); i++)
        EXPECT_THAT(token_id_of_malformed(span_of(unlike[i])) == 0, "%s", unlike[i]);
}

TEST(each_fault_of_shape_has_its_own_words)
{
    static const char *const cases[][2] = {{"ABCDEF.0123456789abcdef", "capitals"},
                                           {"abcdef.0123456789abcdeF", "capitals"},
                                           {"abcdef.0123456789abcde", "cut short"},
                                           {"abcdef", "cut short"},
                                           {"abcdef.0123456789abcdef0", "too long"},
                                           {"abcdef.0123456789abcdef\n", "not a letter or digit"},
                                           {" abcdef.0123456789abcdef", "before its ID"},
                                           {"K10c0ffee::abcdef.0123456789abcdef", "before its ID"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_MENTION(token_shape_fault(span_of(cases[i][0])), cases[i][1]);
    EXPECT(token_shape_fault(SPAN("abcdef.0123456789abcdef")) == NULL);
}
