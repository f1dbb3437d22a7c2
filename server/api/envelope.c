#include "server/api/envelope.h"

#include <string.h>

/* A request body, split around the text of one JSON string. */
struct split_body {
    struct span before;
    struct span token;
    struct span after;
};

/* The loop has no early exit, so that the compiler can test many bytes at once and no branch depends on a
 * secret. */
static bool needs_no_unescaping(struct span text)
{
    unsigned char special = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        special |= (unsigned char)((byte < ' ') | (byte > '~') | (byte == '\\'));
    }
    return special == 0;
}

/* Splits at the first "token":"...", which need not be spec.token. Returns false if there is none, if JSON
 * would not read its text literally, or if the rest of the body is too long for an envelope. */
static bool split_at_token(struct span body, struct split_body *out)
{
    struct span key = SPAN("\"token\":\"");
    const char *start = memmem(body.data, body.size, key.data, key.size);
    if (!start)
        return false;
    start += key.size;
    const char *end = body.data + body.size;
    const char *quote = memchr(start, '"', (size_t)(end - start));
    if (!quote)
        return false;
    *out = (struct split_body){
        .before = {body.data, (size_t)(start - body.data)},
        .token = {start, (size_t)(quote - start)},
        .after = {quote, (size_t)(end - quote)},
    };
    if (out->before.size + out->after.size > sizeof(struct envelope){0}.bytes)
        return false;
    return needs_no_unescaping(out->token);
}

static bool envelope_matches(const struct envelope *envelope, const struct split_body *split)
{
    struct span before = {envelope->bytes, envelope->before_size};
    struct span after = {envelope->bytes + envelope->before_size, envelope->after_size};
    return span_equal(split->before, before) && span_equal(split->after, after);
}

/* Parses the body with a placeholder for its token. Returns the API version if the body is a TokenReview
 * whose spec.token is that placeholder, or else NULL. */
static const char *decode_with_placeholder(const struct split_body *split, struct span placeholder)
{
    const char *api_version = NULL;
    struct review review = {0};
    struct problem ignored; /* After a failure the real body is decoded, and that reports the problem. */
    struct buffer body = buffer_with_limit(REVIEW_BODY_LIMIT);
    buffer_append_span(&body, split->before);
    buffer_append_span(&body, placeholder);
    buffer_append_span(&body, split->after);
    if (!buffer_ok(&body))
        goto out;
    if (!review_decode(&review, buffer_span(&body), &ignored))
        goto out;
    if (span_equal(review.token, placeholder))
        api_version = review.api_version;
out:
    review_free(&review);
    buffer_free(&body);
    return api_version;
}

/* Parses the body twice with different placeholder tokens. If spec.token equals the placeholder both times,
 * the text that was cut out is spec.token, and the bytes around it become the envelope. */
static bool envelope_learn(struct envelope *envelope, const struct split_body *split)
{
    const char *api_version = decode_with_placeholder(split, SPAN("a"));
    if (!api_version)
        return false;
    if (!decode_with_placeholder(split, SPAN("b")))
        return false;
    *envelope = (struct envelope){
        .has_seen_a_body = true,
        .api_version = api_version,
        .before_size = split->before.size,
        .after_size = split->after.size,
    };
    memcpy(envelope->bytes, split->before.data, split->before.size);
    memcpy(envelope->bytes + split->before.size, split->after.data, split->after.size);
    return true;
}

bool review_decode_next(struct review *review, struct span body, struct envelope *envelope,
                        struct problem *problem)
{
    /* Learning takes two parses, which a connection with only one review would not repay. */
    if (!envelope->has_seen_a_body) {
        envelope->has_seen_a_body = true;
        return review_decode(review, body, problem);
    }
    struct split_body split;
    if (!split_at_token(body, &split))
        return review_decode(review, body, problem);
    if (!envelope_matches(envelope, &split)) {
        if (!envelope_learn(envelope, &split))
            return review_decode(review, body, problem);
    }
    *review = (struct review){.api_version = envelope->api_version, .token = split.token};
    return true;
}
