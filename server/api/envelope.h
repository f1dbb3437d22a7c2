/* An API server sends the same bytes around every token. Once those have been parsed, a body that repeats
 * them needs no parser: what lies between is the token. Anything else goes to jansson whole. */
#pragma once

#include "auth/base/span.h"

/* Zeroed matches nothing. Keep one for each connection, and wipe it with that. */
struct envelope {
    const char *api_version; /* static */
    size_t before_size;
    size_t after_size;
    char bytes[480]; /* those before the token, then those after */
};

/* A body in three parts, where the middle is a JSON string's whole value and needs no unescaping. */
struct cut {
    struct span before;
    struct span token;
    struct span after;
};

/* Cuts at the first "token":"...", which need not be spec.token. False where there is none, or the rest is
 * too long for an envelope. */
MUST_CHECK bool envelope_cut(struct span body, struct cut *out);

/* Call only for a cut whose middle has been shown to be spec.token. */
void envelope_keep(struct envelope *envelope, const struct cut *cut, const char *api_version);
MUST_CHECK bool envelope_matches(const struct envelope *envelope, const struct cut *cut);
