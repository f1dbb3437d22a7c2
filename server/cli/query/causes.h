/* The causes of a failed join, in one ranked table. Any thread may call these. */
#pragma once

#include "cache/decode/tree.h"

/* The only group to which kubeadm gives the rights that a join needs. */
#define KUBEADM_GROUP "system:bootstrappers:kubeadm:default-node-token"

/* How strongly a cause is suspected, most first. */
enum suspicion {
    SUSPICION_BLOCKING, /* It fails joins at this moment. */
    SUSPICION_SEEN,     /* A review was refused for it lately, or it never happens in a healthy cluster. */
    SUSPICION_POSSIBLE, /* It would fail a join, but no review shows that it did. */
    SUSPICION_PAST,     /* It last happened a while ago. */
};

struct cause {
    const char *name;
    enum suspicion suspicion; /* where no review was refused for it */
    const char *meaning;      /* a clause */
    const char *remedy;       /* whole sentences */
    const char *finding;      /* the code of the finding that has the detail, or NULL */
};

/* A cause is known by its rank, from 0. Of two that are equally suspected, the lower rank is the likelier. */
size_t cause_count(void);
struct cause cause_at(size_t rank);

/* The rank of the cause or reason with this name. A name that is unknown gets that of "other". */
size_t cause_rank(struct span name);

/* Why the token in this report from a server does not work. It is more exact than the report's reason, which
 * is "not-found" for every deleted token. The name is static, or borrowed from the report. */
struct span token_cause(const json_t *token);

/* Borrows the report's finding with this code. NULL where it has none. */
const json_t *token_finding(const json_t *token, const char *code);
