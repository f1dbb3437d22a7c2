/* A good token's Secret, and its variations. */
#pragma once

#include "cache/decode/record.h"

#define SAMPLE_ID "abcdef"
#define SAMPLE_SECRET "0123456789abcdef"
#define SAMPLE_TOKEN SAMPLE_ID "." SAMPLE_SECRET
#define SAMPLE_GROUP "system:bootstrappers:workers"
#define SAMPLE_CREATED "2030-01-01T00:00:00Z"
#define SAMPLE_EXPIRES "2099-01-01T00:00:00Z"
#define ABSENT "(absent)"

/* NULL gives the good value, and ABSENT leaves the key out. Values are spelled as inside a JSON string. */
struct sample {
    const char *id; /* for the name and token-id both */
    const char *name;
    const char *namespace;
    const char *version;
    const char *created;
    const char *deleted;
    const char *type;
    const char *token_id;
    const char *secret;
    const char *expiration;
    const char *usage;
    const char *signing;
    const char *groups;
    const char *description;
    const char *node; /* the annotation bootgate/node-name; absent by default */
};

/* One line of JSON, which lives until the test ends. */
const char *sample_json(struct sample sample);
#define SAMPLE_JSON(...) sample_json((struct sample){__VA_ARGS__})

/* The record of the one token in a manifest. The caller releases it. */
struct record *record_of(const char *manifest);
#define SAMPLE_RECORD(...) record_of(SAMPLE_JSON(__VA_ARGS__))

token_id id_of(const char *text);
struct instant time_of(const char *text);

/* A TokenReview of this token. */
const char *sample_review(const char *token);
