/* A cluster whose tokens are listed and watched on its API server, whichever source named it. Event loop
 * only. */
#pragma once

#include "cache/fleet.h"
#include "cache/kube/reflector.h"
#include "cache/store/intake.h"

#define TOKENS_COLLECTION                        \
    "/api/v1/namespaces/" TOKEN_SECRET_NAMESPACE \
    "/secrets?fieldSelector=type%3Dbootstrap.kubernetes.io%2Ftoken"

struct member {
    struct claim claim; /* first, so that one is the other */
    struct fleet *fleet;
    struct reflector *reflector;
    struct intake intake;
};

/* How a member's reflector fills its cluster. The context is a struct intake. */
extern const struct sink token_sink;

struct member member_of(struct fleet *fleet, enum rank rank, const char *source);

/* Holds the name with a new, empty cluster that waits for an endpoint. */
void member_expect(struct member *member, const char *name);

/* Takes the endpoint. New credentials keep the cluster as it is; a new server or CA starts it afresh. */
MUST_CHECK bool member_use(struct member *member, const char *name, struct endpoint *endpoint,
                           struct problem *problem);

/* The source has no usable endpoint. An earlier one stays in force. Without one, the cluster exists all the
 * same, so that its reviews are failures that give this cause. */
void member_fail(struct member *member, const char *name, const struct problem *cause);

void member_leave(struct member *member);
