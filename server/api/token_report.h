/* Tokens as the inventory shows them: what each would get now, why, and what is remembered of it. */
#pragma once

#include "auth/authenticate.h"
#include "cache/decode/document.h"
#include "cache/store/cluster.h"

struct token_report {
    const struct authenticator *authenticator;
    struct cluster *cluster;
    token_id id;
    const struct record *secret; /* or NULL */
    const char *shared_with;     /* another cluster that has the same token, or NULL */
    struct instant now;
};

/* Any thread. The caller frees the result, which is NULL when memory has run out. */
MUST_CHECK json_t *token_report_json(const struct token_report *report);

/* Appends all of the cluster's history to the array, newest first. False when memory has run out. */
MUST_CHECK bool report_add_activity(json_t *items, struct cluster *cluster, struct instant now);

/* Adds nothing where the time is not known. False when memory has run out. */
MUST_CHECK bool report_set_time(json_t *object, const char *key, bool known, struct instant time);
