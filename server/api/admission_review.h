/* The AdmissionReview codec, for admission.k8s.io/v1. Any thread may call these. */
#pragma once

#include "auth/base/problem.h"
#include "auth/join.h"
#include "auth/user.h"

enum {
    ADMISSION_UID_LONGEST = 128,
    NODE_NAME_LONGEST = 253,
};

/* All that the gate needs of a request. It is small, and borrows nothing, so it can outlive the body.
 *
 * The three names have room for one byte more than the longest that the rules accept. A longer one is cut
 * there, and so is judged as it would have been whole. */
struct admission {
    char uid[ADMISSION_UID_LONGEST + 1];
    bool dry_run;
    bool creates_csr; /* if not, the request is no concern of the gate, and the rest is zero */

    char user_name[sizeof USER_NAME_PREFIX + TOKEN_ID_LENGTH];
    char signer_name[sizeof KUBELET_CLIENT_SIGNER];
    char common_name[sizeof NODE_USER_PREFIX + NODE_NAME_LONGEST];
    size_t user_name_size;
    size_t signer_name_size;
    size_t common_name_size;
    size_t common_name_count;
    bool subject_readable;
};

/* It fails wherever the body leaves a doubt whether a CSR is being created, by whom, or for which signer. */
MUST_CHECK bool admission_decode(struct admission *out, struct span body, struct problem *problem);

/* The result borrows from the admission. */
struct join_request admission_join_request(const struct admission *admission);

struct admission_answer {
    enum reason reason;
    token_id id;      /* or zero */
    const char *node; /* printable, or NULL */
    bool observed;    /* a denial becomes a warning */
};

/* Whether the rules were applied, as they are only to the CSRs of bootstrap users. */
bool admission_was_judged(const struct admission_answer *answer);

/* Appends a whole reply. False when memory has run out. */
MUST_CHECK bool admission_encode(const struct admission *admission, const struct admission_answer *answer,
                                 struct buffer *out);
