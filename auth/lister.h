/* How the authenticator finds a token's Secret. NotFound is a result of its own, never an error. */
#pragma once

#include "auth/reason.h"
#include "auth/secret.h"

enum lookup_outcome {
    /* The lister can't say. It is zero, so that a zeroed lookup is a failure. */
    LOOKUP_ERROR,
    /* The lister's copy is current, and has no such Secret. */
    LOOKUP_NOT_FOUND,
    /* The lister's copy is current, and has the Secret. */
    LOOKUP_FOUND,
    /* The copy has the Secret but is not current. It may grant, so a token that was deleted meanwhile still
     * works. The lister ends that, with LOOKUP_ERROR, within --max-staleness (30 s by default). */
    LOOKUP_FOUND_OUTDATED,
};

struct lookup {
    enum lookup_outcome outcome;
    /* Why the copy is not current, for LOOKUP_ERROR and LOOKUP_FOUND_OUTDATED. */
    enum reason failure;
    /* The Secret, if found. The lister owns it, and keeps it valid until it is asked again or closed. */
    const struct secret *secret;
};

struct secret_lister {
    /* Looks for the Secret named bootstrap-token-ID in kube-system. It runs on the thread that called
     * authenticate, and never waits on the network or a disk. */
    struct lookup (*get)(void *context, token_id id);
    void *context;
};
