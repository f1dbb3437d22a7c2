/* The join gate: may the holder of a bootstrap token have the certificate that it asks for?
 *
 * A TokenReview names no node, so without this any token can ask for any node's certificate. The
 * CertificateSigningRequest does name it. Any thread may call this, with a lister of its own. */
#pragma once

#include "auth/authenticate.h"

#define NODE_NAME_ANNOTATION "bootgate/node-name"
#define NODE_USER_PREFIX "system:node:"
#define KUBELET_CLIENT_SIGNER "kubernetes.io/kube-apiserver-client-kubelet"

/* The subject of a PKCS #10 request. Zeroed is one that could not be read. */
struct csr_subject {
    bool readable;
    size_t common_name_count;
    struct span common_name; /* the first, in UTF-8 */
};

struct join_request {
    struct span user_name; /* whom the API server authenticated */
    struct span signer_name;
    struct csr_subject subject;
};

enum node_outcome {
    NODE_UNREADABLE, /* zero, so that a zeroed node denies */
    NODE_NOT_ASKED_FOR_YET,
    NODE_NOT_FOUND,
    NODE_FOUND,
    NODE_NO_API_SERVER, /* the cluster is made of manifests, and has no Nodes to read */
};

/* What is known of the Node with the name that is asked for. */
struct node {
    enum node_outcome outcome;
    bool ready;
    bool control_plane;
    struct instant created;
};

/* A zeroed verdict denies. */
struct join_verdict {
    enum reason reason;    /* REASON_OK admits, and nothing else does */
    token_id id;           /* zero where the user is not a bootstrap token's */
    struct span node_name; /* a valid DNS subdomain, borrowed from the request; else empty */
    bool needs_node;       /* it denies only for want of the Node: read that, and judge again */
};

/* A user whose name does not start with system:bootstrap: is not the gate's concern, and is admitted. */
MUST_CHECK struct join_verdict join_judge(const struct authenticator *authenticator,
                                          const struct join_request *request, const struct node *node,
                                          struct instant now);
