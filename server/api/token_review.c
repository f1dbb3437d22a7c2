#include "server/api/token_review.h"

#include "auth/groups.h"

#define PARSE_BUDGET (16 * MIB)

static const char *const api_versions[] = {"authentication.k8s.io/v1", "authentication.k8s.io/v1beta1"};

bool review_decode(struct review *review, struct span body, struct problem *problem)
{
    *review = (struct review){0};
    if (!document_parse_json(&review->document, body, PARSE_BUDGET, problem))
        return false;
    const json_t *root = review->document.root;
    struct span api_version = json_text(root, "apiVersion");
    for (size_t i = 0; i < COUNT_OF(api_versions); i++)
        if (span_is(api_version, api_versions[i]))
            review->api_version = api_versions[i];
    if (!review->api_version || !span_is(json_text(root, "kind"), "TokenReview"))
        return problem_set(problem, "expected kind TokenReview, with apiVersion %s or %s", api_versions[0],
                           api_versions[1]);

    /* Go leaves an empty token out, so a spec without one holds a token of another shape. */
    const json_t *spec = json_member(root, "spec");
    const json_t *token = json_member(spec, "token");
    if (!json_is_object(spec) || (token && json_typeof(token) != JSON_STRING))
        return problem_set(problem, "expected the token as a string in spec.token");
    review->token = json_span(token);
    return true;
}

/* The review's version, if with this in its middle the body is a review of exactly this token. Else NULL. */
static const char *version_with(const struct cut *cut, struct span token)
{
    struct buffer body = buffer_with_limit(REVIEW_BODY_LIMIT);
    buffer_append_span(&body, cut->before);
    buffer_append_span(&body, token);
    buffer_append_span(&body, cut->after);
    struct review review = {0};
    struct problem problem; /* the whole body is decoded next, and that reports it */
    bool ok = buffer_ok(&body) && review_decode(&review, buffer_span(&body), &problem) &&
              span_equal(review.token, token);
    const char *api_version = ok ? review.api_version : NULL;
    review_free(&review);
    buffer_free(&body);
    return api_version;
}

/* Only spec.token itself can make the token follow two different middles. */
static bool learn(struct envelope *envelope, const struct cut *cut)
{
    const char *api_version = version_with(cut, SPAN("a"));
    if (!api_version || !version_with(cut, SPAN("b")))
        return false;
    envelope_keep(envelope, cut, api_version);
    return true;
}

bool review_decode_next(struct review *review, struct span body, struct envelope *envelope,
                        struct problem *problem)
{
    struct cut cut;
    if (!envelope_cut(body, &cut) || !(envelope_matches(envelope, &cut) || learn(envelope, &cut)))
        return review_decode(review, body, problem);
    *review = (struct review){.api_version = envelope->api_version, .token = cut.token};
    return true;
}

void review_free(struct review *review)
{
    document_free(&review->document);
    *review = (struct review){0};
}

static void begin_reply(const struct review *review, struct buffer *out)
{
    buffer_append_span(out, SPAN("{\"apiVersion\":\""));
    buffer_append_text(out, review->api_version);
    buffer_append_span(out, SPAN("\",\"kind\":\"TokenReview\",\"status\":{\"authenticated\":"));
}

/* IDs and valid groups hold nothing that JSON would escape. */
void review_encode_grant(const struct review *review, const struct secret *granted, struct buffer *out)
{
    begin_reply(review, out);
    buffer_append_span(out, SPAN("true,\"user\":{\"username\":\"system:bootstrap:"));
    buffer_append(out, token_id_format(granted->id).text, TOKEN_ID_LENGTH);
    buffer_append_span(out, SPAN("\",\"groups\":[\"" BOOTSTRAPPERS_GROUP));
    struct span group;
    for (struct splitter all = span_split(span_of(granted->extra_groups), ',');
         splitter_next(&all, &group);) {
        buffer_append_span(out, SPAN("\",\""));
        buffer_append_span(out, group);
    }
    buffer_append_span(out, SPAN("\"]}}}\n"));
}

void review_encode_skip(const struct review *review, struct buffer *out)
{
    begin_reply(review, out);
    buffer_append_span(out, SPAN("false}}\n"));
}

void review_encode_failure(const struct review *review, const struct problem *cause, struct buffer *out)
{
    begin_reply(review, out);
    buffer_append_span(out, SPAN("false,\"error\":"));
    json_t *text = json_string(cause->text);
    json_append(out, text, 0);
    json_decref(text);
    buffer_append_span(out, SPAN("}}\n"));
}
