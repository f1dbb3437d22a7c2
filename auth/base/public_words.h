/* The parts of clusters' names that could be taken for a token's secret, as in eu-cluster.productionpayments.
 * While a name is here, logs and replies don't hide them. Any thread may call these. */
#pragma once

#include "auth/base/span.h"

enum {
    SHORTEST_CONCEALED_WORD = 16 /* as long as a token's secret */
};

/* Each name that was added is removed once. False when memory has run out, and then nothing was added. */
MUST_CHECK bool public_words_add(const char *name);
void public_words_remove(const char *name);

bool is_public_word(struct span word);
