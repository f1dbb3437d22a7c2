/* Shell-style patterns: *, ? and [...]. Any thread may call these. */
#pragma once

#include "auth/base/span.h"

enum {
    LONGEST_NODE_PATTERN = 253 /* as long as the longest name of a Node */
};

#define NODE_PATTERN_RULE \
    "a node pattern is a Node's name, in lower case and at most 253 characters, and may have *, ? or [...]"

/* Whether each bracket expression is closed and can match something, and ], ! and ^ occur only in one. */
MUST_CHECK bool pattern_brackets_valid(struct span pattern);

MUST_CHECK bool node_pattern_valid(struct span pattern);

/* The pattern must have passed node_pattern_valid, or be empty. An empty one matches no name. */
MUST_CHECK bool node_pattern_matches(struct span pattern, struct span name);

/* Whether the pattern is one Node's name, with no wildcard. */
MUST_CHECK bool node_pattern_is_exact(struct span pattern);
