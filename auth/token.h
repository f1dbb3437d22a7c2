/* A bootstrap token: a public ID of 6 characters, a dot, and a secret of 16, all from [a-z0-9].
 * Any thread may call these functions. */
#pragma once

#include "auth/base/span.h"

#include <stdint.h>

enum {
    TOKEN_ID_LENGTH = 6,
    TOKEN_SECRET_LENGTH = 16,
};

#define BOOTSTRAP_SECRET_PREFIX "bootstrap-token-"
#define BOOTSTRAP_SECRET_NAMESPACE "kube-system"
#define BOOTSTRAP_SECRET_TYPE "bootstrap.kubernetes.io/token"

/* The ID as a number that sorts as its text does. Zero is no ID. */
typedef uint32_t token_id;

struct token {
    token_id id;
    struct span secret; /* borrowed from the parsed text */
};

/* Nothing is trimmed or case-folded. */
MUST_CHECK bool token_parse(struct span text, struct token *out);
MUST_CHECK bool token_secret_valid(struct span secret);

/* The ID in "abcdef", and in "bootstrap-token-abcdef". Both give zero for text of any other shape. */
token_id token_id_parse(struct span text);
token_id token_id_of_secret_name(struct span name);

/* The ID in text that starts like a token, whatever follows its dot. It may have capitals, and white space,
 * quotes or k3s's prefix in front. Zero for any other text. It is for explanations, and grants nothing. */
token_id token_id_of_malformed(struct span text);

/* For text that has such an ID: a static clause that says why it is no token, and quotes none of it.
 * NULL if it is one. */
const char *token_shape_fault(struct span text);

struct token_id_text {
    char text[TOKEN_ID_LENGTH + 1];
};
struct token_id_text token_id_format(token_id id);
