/* What one run of init will write. The flags fill it in first, and the existing folder supplies the rest.
 * Only the main thread uses it. */
#pragma once

#include "server/cli/init/folder.h"

#define INIT_DEFAULT_PORT 8443
#define INIT_DEFAULT_MOUNT_PATH "/etc/kubernetes/bootgate"

struct cluster_name {
    char text[NAME_MAX + 1]; /* It is also the name of a folder. */
};

/* Where API servers call bootgate. */
struct server_address {
    struct host host;
    unsigned port;
};

struct plan {
    struct folder folder;
    bool renew;
    struct hosts hosts;            /* The names in the server's certificate. */
    struct server_address address; /* For new clusters. Its port is zero until it is known. */
    struct path mount_path;        /* Where an API server sees its cluster's folder. */
    struct buffer clusters;        /* An array of struct cluster_name. Those from --cluster come first. */
    size_t named_clusters;         /* The printed next steps cover this many, from the first. */
    struct pair authority;         /* The CA. Its key is NULL while it has yet to be made. */
};

/* The caller frees the plan with plan_free, which also unlocks its folder. */
struct plan plan_empty(void);
void plan_free(struct plan *plan);

/* A name that the plan already has is ignored. */
MUST_CHECK bool plan_add_cluster(struct plan *plan, struct span name, struct problem *problem);
size_t plan_cluster_count(const struct plan *plan);
const char *plan_cluster(const struct plan *plan, size_t index);

/* Gives HOST:PORT, and the URL of one of a cluster's routes. */
struct path server_address_format(const struct server_address *address);
struct path server_address_url(const struct server_address *address, const char *cluster, const char *route);

/* The address in the cluster's webhook kubeconfig, or else the one for new clusters. */
struct server_address plan_cluster_address(const struct plan *plan, const char *cluster);

/* Completes the plan from its open folder. It writes nothing, so a folder that doesn't fit is left alone. */
MUST_CHECK bool plan_read_folder(struct plan *plan, struct problem *problem);

/* Writes the files, and appends a line to report for each. */
MUST_CHECK bool plan_write_files(struct plan *plan, struct buffer *report, struct problem *problem);

/* Appends what the user should do next. */
void plan_append_next_steps(const struct plan *plan, struct buffer *out);
