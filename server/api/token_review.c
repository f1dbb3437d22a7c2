#include "server/api/token_review.h"

#include "auth/user.h"

#define EXPECTED_TOKEN "expected the token as a string in spec.token"

static const char *const api_versions[] = {"authentication.k8s.io/v1", "authentication.k8s.io/v1beta1"};

bool review_decode(struct review *review, struct span body, struct problem *problem)
{
    *review = (struct review){0};
    if (!document_parse_json(&review->document, body, REVIEW_PARSE_BUDGET, problem))
        return false;
    const json_t *root = review->document.root;
    struct span api_version = json_text(root, "apiVersion");
    for (size_t i = 0; i < COUNT_OF(api_versions); i++)
        if (span_is(api_version, api_versions[i]))
            review->api_version = api_versions[i];
    if (!review->api_version || !span_is(json_text(root, "kind"), "TokenReview"))
        return problem_set(problem, "expected kind TokenReview, with apiVersion %s or %s", api_versions[0],
                           api_versions[1]);

    /* Go omits an empty string, so a spec without a token is a valid review of the empty token. */
    const json_t *spec = json_member(root, "spec");
    const json_t *token = json_member(spec, "token");
    if (!json_is_object(spec))
        return problem_set(problem, EXPECTED_TOKEN);
    if (token && !json_is_string(token))
        return problem_set(problem, EXPECTED_TOKEN);
    review->token = json_span(token);
    return true;
}

void review_free(struct review *review)
{
    document_free(&review->document);
    *review = (struct review){0};
}

static void review_begin_reply(const struct review *review, struct buffer *out)
{
    buffer_append_span(out, SPAN("{\"apiVersion\":\""));
    buffer_append_text(out, review->api_version);
    buffer_append_span(out, SPAN("\",\"kind\":\"TokenReview\",\"status\":{\"authenticated\":"));
}

/* IDs and valid groups hold nothing that JSON would escape. */
void review_encode_grant(const struct review *review, const struct secret *granted, struct buffer *out)
{
    review_begin_reply(review, out);
    buffer_append_span(out, SPAN("true,\"user\":{\"username\":\""));
    buffer_append_text(out, user_name_of(granted->id).text);
    struct span separator = SPAN("\",\"groups\":[\"");
    struct user_groups groups = user_groups_of(granted);
    struct span group;
    while (user_groups_next(&groups, &group)) {
        buffer_append_span(out, separator);
        buffer_append_span(out, group);
        separator = SPAN("\",\"");
    }
    buffer_append_span(out, SPAN("\"]}}}\n"));
}

void review_encode_skip(const struct review *review, struct buffer *out)
{
    review_begin_reply(review, out);
    buffer_append_span(out, SPAN("false}}\n"));
}

void review_encode_failure(const struct review *review, const struct problem *cause, struct buffer *out)
{
    review_begin_reply(review, out);
    buffer_append_span(out, SPAN("false,\"error\":"));
    json_t *text = json_string(cause->text);
    json_append(out, text, 0);
    json_decref(text);
    buffer_append_span(out, SPAN("}}\n"));
}
