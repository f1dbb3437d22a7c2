#include "server/api/token_review.h"

#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#define V1 "\"apiVersion\":\"authentication.k8s.io/v1\",\"kind\":\"TokenReview\""
#define V1BETA1 "\"apiVersion\":\"authentication.k8s.io/v1beta1\",\"kind\":\"TokenReview\""

static struct review review;
static struct problem problem;

static bool decode(const char *body)
{
    review_free(&review);
    return review_decode(&review, span_of(body), &problem);
}

TEST(a_grant_has_the_requests_version_the_user_and_sorted_groups)
{
    EXPECT(decode("{" V1BETA1 ",\"spec\":{\"token\":\"" SAMPLE_TOKEN
                  "\",\"audiences\":[\"a\"]},\"status\":{}}"));
    EXPECT_SPAN(review.token, SAMPLE_TOKEN);
    struct record *secret = SAMPLE_RECORD(.groups = "system:bootstrappers:b,system:bootstrappers:a");
    struct buffer out = buffer_with_limit(KIB);
    review_encode_grant(&review, &secret->facts, &out);
    EXPECT_SPAN(
        buffer_span(&out),
        "{" V1BETA1 ",\"status\":{\"authenticated\":true,\"user\":{\"username\":\"system:bootstrap:abcdef\","
        "\"groups\":[\"system:bootstrappers\",\"system:bootstrappers:a\",\"system:bootstrappers:b\"]}}}\n");
    buffer_free(&out);
    record_release(secret);
}

TEST(only_a_failure_has_an_error_and_it_is_escaped)
{
    EXPECT(decode(sample_review(SAMPLE_TOKEN)));
    struct buffer out = buffer_with_limit(KIB);
    review_encode_skip(&review, &out);
    EXPECT_SPAN(buffer_span(&out), "{" V1 ",\"status\":{\"authenticated\":false}}\n");
    buffer_free(&out);
    problem_set(&problem, "\"\xff");
    review_encode_failure(&review, &problem, &out);
    EXPECT_SPAN(buffer_span(&out),
                "{" V1 ",\"status\":{\"authenticated\":false,\"error\":\"\\\"\\\\xff\"}}\n");
    buffer_free(&out);
}

TEST(a_token_keeps_every_byte_and_may_be_left_out)
{
    EXPECT(decode(sample_review(" a\\u0000b")) && span_equal(review.token, SPAN(" a\0b")));
    EXPECT(decode("{" V1 ",\"spec\":{}}") && review.token.size == 0);
    EXPECT(decode("{" V1 ",\"spec\":{\"token\":null},\"n\":99999999999999999999}") && review.token.size == 0);
}

TEST(a_bad_body_is_explained_and_never_quoted)
{
    static const char *const cases[][2] = {
        {"", "ends too soon"},
        {"[]", "expected kind TokenReview"},
        {"{\"apiVersion\":\"other.io/v1\",\"kind\":\"TokenReview\",\"spec\":{}}",
         "expected kind TokenReview"},
        {"{\"apiVersion\":\"authentication.k8s.io/v1\",\"kind\":\"Status\",\"spec\":{}}", "expected kind"},
        {"{" V1 "}", "spec.token"},
        {"{" V1 ",\"spec\":\"" SAMPLE_TOKEN "\"}", "spec.token"},
        {"{" V1 ",\"spec\":{\"token\":7}}", "spec.token"},
        {"{" V1 ",\"spec\":{\"token\":\"a\",\"token\":\"" SAMPLE_TOKEN "\"}}", "given twice"},
        {"{" V1 ",\"spec\":{\"token\" \"" SAMPLE_SECRET "\"}}", "bad syntax"},
        {"{" V1 ",\"spec\":{}} {}", "bad syntax"},
        {"{" V1 ",\"spec\":{\"token\":\"" SAMPLE_SECRET "\xff\"}}", "not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_THAT(!decode(cases[i][0]), "%s", cases[i][0]);
        EXPECT_MENTION(problem.text, cases[i][1]);
        EXPECT(!strstr(problem.text, "0123") && !problem.too_large && !problem.no_memory);
    }
}

TEST(a_token_that_fills_the_body_limit_fits_the_parse_budget)
{
    size_t room = REVIEW_BODY_LIMIT - strlen(sample_review(""));
    EXPECT(decode(sample_review(repeated("x", room))) && review.token.size == room);
}

static bool decode_with_values(size_t count)
{
    return decode(text_of("{" V1 ",\"spec\":{},\"x\":[%s0]}", repeated("{},", count)));
}

TEST(parsing_may_take_16_mib_and_no_more)
{
    EXPECT(decode_with_values(60000) && review.document.arena.used > 12 * MIB);
    EXPECT(!decode_with_values(90000) && problem.too_large);
    EXPECT_MENTION(problem.text, "16 MiB");
}

TEST(the_token_is_wiped_with_its_review_even_a_malformed_one)
{
    heap_watch_for(SAMPLE_SECRET);
    EXPECT(decode(sample_review(repeated(SAMPLE_TOKEN, 1000))));
    EXPECT(!decode("{\"spec\":{\"token\":\"" SAMPLE_TOKEN));
    review_free(&review);
    EXPECT_EQUAL(heap_unwiped_blocks(), 0);
}

static void fail_short_of_memory(void)
{
    const char *body = sample_review(repeated(SAMPLE_TOKEN, 300));
    struct buffer out = buffer_with_limit(KIB);
    faults_begin();
    bool decoded = decode(body);
    if (decoded)
        review_encode_failure(&review, &(struct problem){.text = "why"}, &out);
    EXPECT(faults_end() == (decoded ? !buffer_ok(&out) : problem.no_memory));
    EXPECT(!decoded || !buffer_ok(&out) || strstr(buffer_text(&out), "\"error\":\"why\""));
    buffer_free(&out);
}

TEST(short_of_memory_a_failure_never_loses_its_error)
{
    fail_each_allocation("review codec", HEAP_OWN, fail_short_of_memory);
}
