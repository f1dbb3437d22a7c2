/* The cluster that a TokenReview or an AdmissionReview asks about, and the steps that the two routes share.
 * Only the exchange's worker may call these. */
#pragma once

#include "server/api/api.h"

#define REASON_HEADER "X-Bootgate-Reason"

struct target {
    const char *name;
    struct cluster *cluster;           /* NULL where discovery may yet find it */
    struct freshness_report discovery; /* filled in only where cluster is NULL */
};

/* The caller releases out->cluster. False where the name is nobody's, and the exchange has been refused. */
MUST_CHECK bool target_find(struct target *out, struct api *api, struct exchange *exchange, const char *name);

/* Start with a zeroed lister, and close it whether or not the target has a cluster. */
struct secret_lister target_open_lister(struct target *target, struct cache_wait *wait,
                                        struct cluster_lister *lister);

/* Holds a request whose refusal might yet change. False where it must be answered now. */
MUST_CHECK bool target_hold(const struct target *target, const struct cluster_lister *lister,
                            struct cache_wait *wait, struct api *api, struct exchange *exchange);

struct logged_name {
    char text[CLUSTER_NAME_LONGEST + 1 + sizeof "..."];
};

/* The name as the audit log may show it. The result may point into room. */
const char *target_logged_name(const struct target *target, struct logged_name *room);

/* expected is the kind of body, with its article. */
void refuse_undecodable(struct exchange *exchange, const char *expected, const struct problem *problem);
