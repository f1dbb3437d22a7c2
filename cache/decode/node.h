/* The API server's reply to a GET of one Node, reduced to what the join gate judges.
 * Any thread may call this. */
#pragma once

#include "auth/join.h"
#include "cache/decode/document.h"

/* status is the reply's HTTP status, and body its JSON. The outcome is NODE_FOUND, NODE_NOT_FOUND, or else
 * NODE_UNREADABLE with a problem, which never quotes the reply. */
MUST_CHECK struct node node_decode(long status, const json_t *body, struct span name,
                                   struct problem *problem);
