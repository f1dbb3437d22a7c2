/* The flags of `bootgate serve`, checked before anything is read or opened. */
#pragma once

#include "cache/store/cluster.h"
#include "server/command.h"
#include "server/http/address.h"

enum serve_flag {
    FLAG_LISTEN,
    FLAG_TLS_CERT,
    FLAG_TLS_KEY,
    FLAG_CLIENT_CA,
    FLAG_DENY_CALLERS,
    FLAG_TOKENS,
    FLAG_KUBECONFIG,
    FLAG_IN_CLUSTER,
    FLAG_KUBECONFIG_DIR,
    FLAG_DISCOVER,
    FLAG_DISCOVER_KUBECONFIG,
    FLAG_DISCOVER_NAMESPACE,
    FLAG_DISCOVER_SELECTOR,
    FLAG_DISCOVER_KEY,
    FLAG_MAX_STALENESS,
    FLAG_MAX_WAIT,
    FLAG_MAX_MEMORY,
    FLAG_POLICY,
    FLAG_OBSERVE,
    FLAG_THREADS,
    FLAG_METRICS_LISTEN,
    FLAG_SHUTDOWN_DELAY,
    FLAG_SHARE_PORT,
    SERVE_FLAG_COUNT,
};
extern const struct flag serve_flags[SERVE_FLAG_COUNT];

struct serve_options {
    union address listen;
    union address metrics_listen;
    bool has_metrics_listen;
    bool has_tls;
    enum port_sharing sharing;
    int64_t max_staleness;
    int64_t max_wait;
    int64_t shutdown_delay;
    size_t max_memory;
    unsigned threads;
};

/* Every failure is a usage error. */
MUST_CHECK bool serve_options_read(const struct arguments *arguments, struct serve_options *out,
                                   struct problem *problem);

/* The value of --tokens, --kubeconfig or --in-cluster. The path is borrowed from the argument. */
struct named_source {
    char name[CLUSTER_NAME_LONGEST + 1];
    const char *path; /* NULL for --in-cluster */
};
MUST_CHECK bool named_source_read(const struct argument *given, struct named_source *out,
                                  struct problem *problem);
