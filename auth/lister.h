/* How the authenticator finds a token's Secret. NotFound is a result of its own, never an error. */
#pragma once

#include "auth/reason.h"
#include "auth/secret.h"

enum lookup_outcome {
    LOOKUP_ERROR,         /* the lister can't say; zero, so that a zeroed result is a failure */
    LOOKUP_NOT_FOUND,     /* the lister vouches that there is none */
    LOOKUP_FOUND,         /* and is current */
    LOOKUP_FOUND_EARLIER, /* recent enough to grant by, but it may have been mended since: never a skip */
};

struct lookup {
    enum lookup_outcome outcome;
    enum reason failure; /* for LOOKUP_ERROR and LOOKUP_FOUND_EARLIER */
    const struct secret
        *secret; /* where found; the lister keeps it valid until it is asked again or closed */
};

struct secret_lister {
    /* Any thread may call it. It never waits on the network or a disk. */
    struct lookup (*get)(void *context, token_id id);
    void *context;
};
