#include "server/api/envelope.h"

#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#define HEAD(version) "{\"kind\":\"TokenReview\",\"apiVersion\":\"authentication.k8s.io/" version "\","

static struct envelope envelope = {.has_seen_a_body = true};

static const char *body_of(const char *token)
{
    return text_of(HEAD("v1") "\"spec\":{\"token\":\"%s\",\"audiences\":[\"x\"]}}\n", token);
}

/* Requires the parser's own result, and says whether the parser was spared. */
static bool decodes_quickly(const char *body)
{
    struct review parsed;
    struct review next;
    struct problem parsed_problem = {0};
    struct problem next_problem = {0};
    bool ok = review_decode(&parsed, span_of(body), &parsed_problem);
    EXPECT_THAT(review_decode_next(&next, span_of(body), &envelope, &next_problem) == ok, "%s", body);
    EXPECT_TEXT(next_problem.text, parsed_problem.text);
    EXPECT(!ok || (next.api_version == parsed.api_version && span_equal(next.token, parsed.token)));
    bool quick = ok && !next.document.root;
    review_free(&parsed);
    review_free(&next);
    return quick;
}

TEST(a_connections_first_body_goes_to_the_parser)
{
    envelope = (struct envelope){0};
    EXPECT(!decodes_quickly(body_of(SAMPLE_TOKEN)));
    EXPECT(decodes_quickly(body_of(SAMPLE_TOKEN)));
}

TEST(any_plain_token_in_a_known_envelope_needs_no_parser)
{
    EXPECT(decodes_quickly(body_of(SAMPLE_TOKEN)));
    EXPECT(decodes_quickly(body_of("")));
    EXPECT(decodes_quickly(body_of(repeated("eyJ.-_ ~", 100000))));
}

TEST(a_changed_envelope_is_judged_afresh)
{
    EXPECT(decodes_quickly(HEAD("v1") "\"spec\":{\"token\":\"t\"}}"));
    EXPECT(decodes_quickly(HEAD("v1beta1") "\"spec\":{\"token\":\"t\"}}"));
    EXPECT(!decodes_quickly(HEAD("v1beta2") "\"spec\":{\"token\":\"t\"}}"));
    EXPECT(!decodes_quickly(HEAD("v1beta1") "\"spec\":{\"token\":\"t\"}]"));
    EXPECT(!decodes_quickly(HEAD("v1beta1") "\"spec\":{\"token\":\"t\",\"token\":\"u\"}}"));
}

TEST(escapes_and_other_bytes_go_to_the_parser)
{
    static const char *const tokens[] = {
        "\\u0061bcdef.0123456789abcdef", "a\\\"b", "a\nb", "\x7f", "\xc3\xa9", "\xff"};
    EXPECT(decodes_quickly(body_of("first")));
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        EXPECT(!decodes_quickly(body_of(tokens[i])));
    EXPECT(!decodes_quickly(HEAD("v1") "\"spec\":{\"token\":\"unended"));
    EXPECT(!decodes_quickly(HEAD("v1") "\"spec\":{\"token\": \"spaced\"}}"));
}

TEST(a_token_key_outside_the_spec_is_never_taken_for_the_token)
{
    static const char *const real[] = {"a", "b", "", SAMPLE_TOKEN};
    for (size_t i = 0; i < COUNT_OF(real); i++)
        EXPECT(!decodes_quickly(text_of(
            HEAD("v1") "\"status\":{\"token\":\"%s\"},\"spec\":{\"token\":\"%s\"}}", real[i], real[i])));
}

TEST(an_envelope_may_fill_its_room_and_no_more)
{
    size_t room = sizeof envelope.bytes - strlen(body_of(""));
    EXPECT(decodes_quickly(text_of("%s%s", body_of("t"), repeated(" ", room))));
    EXPECT(!decodes_quickly(text_of("%s%s", body_of("t"), repeated(" ", room + 1))));
}

TEST(one_changed_byte_always_gives_the_parsers_result)
{
    const char *good = body_of(SAMPLE_TOKEN);
    for (size_t at = 0; good[at]; at++) {
        for (const char *byte = "\"\\,:}a \x01"; *byte; byte++) {
            EXPECT(decodes_quickly(good));
            (void)decodes_quickly(text_of("%.*s%c%s", (int)at, good, *byte, good + at + 1));
        }
    }
}

static void decode_short_of_memory(void)
{
    const char *body = body_of(SAMPLE_TOKEN);
    struct review review;
    struct problem problem;
    envelope = (struct envelope){.has_seen_a_body = true};
    faults_begin();
    bool ok = review_decode_next(&review, span_of(body), &envelope, &problem);
    (void)faults_end();
    EXPECT(ok ? span_is(review.token, SAMPLE_TOKEN) : problem.no_memory);
    review_free(&review);
    EXPECT(decodes_quickly(body_of("other")));
}

TEST(short_of_memory_no_wrong_envelope_is_learned)
{
    fail_each_allocation("envelope", HEAP_OWN, decode_short_of_memory);
}
