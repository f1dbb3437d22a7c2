/* What one run of init is to do: the flags first, then what the folder already holds. */
#pragma once

#include "server/cli/init/folder.h"

#define INIT_DEFAULT_PORT 8443

struct cluster_name {
    char text[NAME_MAX + 1]; /* it names a folder */
};

struct plan {
    struct folder folder;
    bool renew;
    struct hosts hosts;     /* for the server's certificate */
    struct host host;       /* these two are for new kubeconfigs */
    unsigned port;          /* zero until known */
    struct buffer clusters; /* of struct cluster_name: those of the flags, then the folder's others */
    size_t named_clusters;  /* how many of them the next steps are for */
    struct pair authority;  /* empty where one is to be made */
};

struct plan plan_empty(void);
void plan_free(struct plan *plan);

MUST_CHECK bool plan_add_cluster(struct plan *plan, struct span name, struct problem *problem);
size_t plan_cluster_count(const struct plan *plan);
const char *plan_cluster(const struct plan *plan, size_t index);
struct path plan_url(const struct plan *plan, const char *cluster);

/* Completes the plan from its open folder. It writes nothing, so a folder that doesn't fit is left alone. */
MUST_CHECK bool plan_survey(struct plan *plan, struct problem *problem);

/* Writes the files, and appends a line to report for each. */
MUST_CHECK bool plan_carry_out(struct plan *plan, struct buffer *report, struct problem *problem);

/* Appends what the user should do next. */
void plan_advise(const struct plan *plan, struct buffer *out);
