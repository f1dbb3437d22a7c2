/* A request body, through to its reply: only the one right token is granted, and every reply is JSON. */
#include "server/api/envelope.h"

#include "fuzz.h"

static struct lookup get(void *context, token_id id)
{
    (void)context;
    if (id != seed_record()->facts.id)
        return (struct lookup){.outcome = LOOKUP_NOT_FOUND};
    return (struct lookup){.outcome = LOOKUP_FOUND, .secret = &seed_record()->facts};
}

static void check_reply(struct buffer *reply, const json_t *request, bool granted, const char *error)
{
    json_t *json = json_loadb(reply->data, reply->size, JSON_REJECT_DUPLICATES, NULL);
    const json_t *status = json_object_get(json, "status");
    REQUIRE(json_equal(json_object_get(json, "apiVersion"), json_object_get(request, "apiVersion")));
    REQUIRE(json_object_get(status, "authenticated") == json_boolean(granted));
    REQUIRE(span_is(json_text(status, "error"), error));
    REQUIRE(!json_object_get(json, "spec") && !json_object_get(status, "audiences"));
    json_decref(json);
    buffer_free(reply);
}

static void check_decoded(const struct review *review, struct span input)
{
    json_t *request = json_loadb(input.data, input.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    struct span token = json_text(json_object_get(request, "spec"), "token");
    REQUIRE(span_is(json_text(request, "kind"), "TokenReview") && span_equal(token, review->token));
    struct verdict verdict =
        authenticate(&(struct authenticator){.lister.get = get}, review->token, (struct instant){0});
    bool granted = verdict.reason == REASON_OK;
    REQUIRE(granted == span_is(token, "abcdef." SEED_SECRET));

    struct buffer reply = buffer_with_limit(MIB);
    if (granted)
        review_encode_grant(review, verdict.granted, &reply);
    else
        review_encode_skip(review, &reply);
    check_reply(&reply, request, granted, "");

    /* Any bytes may end up in a cause. */
    struct problem cause;
    problem_set(&cause, "%s", token.data);
    review_encode_failure(review, &cause, &reply);
    check_reply(&reply, request, false, cause.text);
    json_decref(request);
}

void fuzz_one(struct span input)
{
    struct review review;
    struct problem problem = {0};
    bool decoded = review_decode(&review, input, &problem);
    if (decoded)
        check_decoded(&review, input);
    else
        require_explained(&problem, input);

    /* The envelope is that of an earlier input, as on a connection. */
    static struct envelope envelope;
    struct review next;
    REQUIRE(review_decode_next(&next, input, &envelope, &problem) == decoded);
    REQUIRE(!decoded || (next.api_version == review.api_version && span_equal(next.token, review.token)));
    review_free(&next);
    review_free(&review);
}
