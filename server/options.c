#include "server/options.h"

#include "auth/base/dns.h"
#include "cache/kube/selector.h"
#include "cache/sources/sources.h"
#include "server/resources.h"

#include <string.h>

enum {
    MOST_THREADS = 64
};

const struct flag serve_flags[SERVE_FLAG_COUNT] = {
    [FLAG_LISTEN] = {.name = "listen",
                     .value = "HOST:PORT",
                     .help = "default 127.0.0.1:8080; IPv6 in brackets"},
    [FLAG_TLS_CERT] = {.name = "tls-cert-file",
                       .value = "FILE",
                       .help = "the serving certificate; required beyond loopback"},
    [FLAG_TLS_KEY] = {.name = "tls-private-key-file", .value = "FILE", .help = "its key"},
    [FLAG_CLIENT_CA] = {.name = "client-ca-file",
                        .value = "FILE",
                        .help = "the CA that signs callers' certificates"},
    [FLAG_DENY_CALLERS] = {.name = "deny-callers",
                           .value = "FILE",
                           .help = "SHA-256 fingerprints of certificates to refuse"},
    [FLAG_TOKENS] = {.name = "tokens",
                     .value = "[NAME=]PATH",
                     .help = "a cluster from a Secret manifest, or a folder of them",
                     .repeats = true},
    [FLAG_KUBECONFIG] = {.name = "kubeconfig",
                         .value = "[NAME=]PATH",
                         .help = "a cluster from that file's current context",
                         .repeats = true},
    [FLAG_IN_CLUSTER] = {.name = "in-cluster",
                         .value = "NAME",
                         .help = "the cluster that this pod runs in",
                         .repeats = true,
                         .value_optional = true},
    [FLAG_KUBECONFIG_DIR] = {.name = "kubeconfig-dir",
                             .value = "DIR",
                             .help = "a cluster for each kubeconfig, named by its file",
                             .repeats = true},
    [FLAG_DISCOVER] = {.name = "discover",
                       .value = "PRESET",
                       .help = "clusters from Secrets: cluster-api, kamaji or secrets",
                       .repeats = true},
    [FLAG_DISCOVER_KUBECONFIG] = {.name = "discover-kubeconfig",
                                  .value = "FILE",
                                  .help = "the management cluster; default: in-cluster"},
    [FLAG_DISCOVER_NAMESPACE] = {.name = "discover-namespace",
                                 .value = "NAME",
                                 .help = "default: all namespaces"},
    [FLAG_DISCOVER_SELECTOR] = {.name = "discover-selector",
                                .value = "SELECTOR",
                                .help = "a label selector that narrows the preset's"},
    [FLAG_DISCOVER_KEY] = {.name = "discover-key",
                           .value = "KEY",
                           .help = "the Secret key with the kubeconfig; default: the preset's"},
    [FLAG_MAX_STALENESS] = {.name = "max-staleness",
                            .value = "DURATION",
                            .help = "fail this long after losing contact; default 30s"},
    [FLAG_POLICY] = {.name = "policy",
                     .value = "FILE",
                     .help = "rules that refuse tokens which Kubernetes would accept"},
    [FLAG_OBSERVE] = {.name = "observe", .help = "judge and audit as usual, but reply with a skip"},
    [FLAG_THREADS] = {.name = "threads", .value = "N", .help = "default: the CPUs that this process may use"},
    [FLAG_METRICS_LISTEN] = {.name = "metrics-listen",
                             .value = "HOST:PORT",
                             .help = "metrics and probes on plain HTTP, open to anyone"},
    [FLAG_SHUTDOWN_DELAY] = {.name = "shutdown-delay",
                             .value = "DURATION",
                             .help = "keep serving, unready, after SIGTERM; default 0s"},
};

static bool names_cluster(const struct argument *given)
{
    return given->flag == FLAG_TOKENS || given->flag == FLAG_KUBECONFIG || given->flag == FLAG_IN_CLUSTER;
}

/* An equals sign after a slash belongs to the path, so ./a=b is a path. */
bool named_source_read(const struct argument *given, struct named_source *out, struct problem *problem)
{
    struct span name = SPAN(DEFAULT_CLUSTER);
    size_t before = strcspn(given->value, "=/");
    *out = (struct named_source){.path = given->value};
    if (given->flag == FLAG_IN_CLUSTER) {
        name = given->value[0] ? span_of(given->value) : name;
        out->path = NULL;
    } else if (given->value[before] == '=') {
        name = (struct span){given->value, before};
        out->path += before + 1;
    }
    if (!cluster_name_valid(name))
        return problem_set(problem, CLUSTER_NAME_RULE);
    memcpy(out->name, name.data, name.size);
    return !out->path || out->path[0] || problem_set(problem, "the path is empty");
}

static bool check_name(const struct arguments *arguments, size_t index, struct problem *problem)
{
    struct named_source source;
    struct named_source earlier;
    if (!named_source_read(&arguments->given[index], &source, problem))
        return false;
    for (size_t i = 0; i < index; i++)
        if (names_cluster(&arguments->given[i]) &&
            named_source_read(&arguments->given[i], &earlier, problem) &&
            strcmp(earlier.name, source.name) == 0)
            return problem_set(problem, "two flags name the cluster \"%s\"; give each its own NAME",
                               source.name);
    return true;
}

static bool check_preset(const struct arguments *arguments, const char *name, struct problem *problem)
{
    size_t cursor = 0;
    for (const char *earlier; (earlier = argument_next(arguments, FLAG_DISCOVER, &cursor)) != name;)
        if (strcmp(earlier, name) == 0)
            return problem_set(problem, "one preset is given twice");
    return preset_named(name) || problem_set(problem, "expected cluster-api, kamaji or secrets");
}

static bool read_duration(struct span text, int64_t least, int64_t most, int64_t *out,
                          struct problem *problem)
{
    return (duration_parse(text, out) && *out >= least && *out <= most) ||
           problem_set(problem, "expected a duration from %s to %s, such as 30s", duration_format(least).text,
                       duration_format(most).text);
}

static bool read_threads(struct span text, unsigned *out, struct problem *problem)
{
    uint64_t count;
    if (!span_to_number(text, MOST_THREADS, &count) || count == 0)
        return problem_set(problem, "expected a number from 1 to %d", MOST_THREADS);
    *out = (unsigned)count;
    return true;
}

static bool read_value(const struct arguments *arguments, size_t index, struct serve_options *out,
                       struct problem *problem)
{
    const struct argument *given = &arguments->given[index];
    struct span value = span_of(given->value);
    if (names_cluster(given))
        return check_name(arguments, index, problem);
    if (given->flag > FLAG_DISCOVER && given->flag <= FLAG_DISCOVER_KEY &&
        !argument(arguments, FLAG_DISCOVER))
        return problem_set(problem, "it needs --discover");
    switch (given->flag) {
    case FLAG_LISTEN:
        return address_parse(given->value, &out->listen, problem);
    case FLAG_METRICS_LISTEN:
        return address_parse(given->value, &out->metrics_listen, problem);
    case FLAG_DISCOVER:
        return check_preset(arguments, given->value, problem);
    case FLAG_DISCOVER_NAMESPACE:
        return dns_label_valid(value) || problem_set(problem, "not the name of a namespace");
    case FLAG_DISCOVER_SELECTOR:
        return selector_check(value, problem);
    case FLAG_MAX_STALENESS:
        return read_duration(value, 2 * SECOND, 24 * HOUR, &out->max_staleness, problem);
    case FLAG_SHUTDOWN_DELAY:
        return read_duration(value, 0, HOUR, &out->shutdown_delay, problem);
    case FLAG_THREADS:
        return read_threads(value, &out->threads, problem);
    default:
        return value.size > 0 || !serve_flags[given->flag].value ||
               problem_set(problem, "the value is empty");
    }
}

static bool check_together(const struct arguments *arguments, const struct serve_options *options,
                           struct problem *problem)
{
    bool has_source = false;
    for (size_t flag = FLAG_TOKENS; flag <= FLAG_DISCOVER; flag++)
        has_source = has_source || argument(arguments, flag);
    for (size_t flag = FLAG_TLS_KEY; flag <= FLAG_CLIENT_CA; flag++)
        if (options->has_tls != (argument(arguments, flag) != NULL))
            return problem_set(
                problem, "give all of --tls-cert-file, --tls-private-key-file and --client-ca-file, or none");
    if (!options->has_tls && !address_is_loopback(&options->listen))
        return problem_set(problem,
                           "--listen beyond loopback needs mutual TLS: give --tls-cert-file, "
                           "--tls-private-key-file and --client-ca-file, which `bootgate init` makes");
    if (!options->has_tls && argument(arguments, FLAG_DENY_CALLERS))
        return problem_set(problem, "--deny-callers needs mutual TLS");
    return has_source ||
           problem_set(problem,
                       "give a source: --tokens, --kubeconfig, --in-cluster, --kubeconfig-dir or --discover");
}

bool serve_options_read(const struct arguments *arguments, struct serve_options *out, struct problem *problem)
{
    unsigned cpus = usable_cpus();
    *out = (struct serve_options){.has_metrics_listen = argument(arguments, FLAG_METRICS_LISTEN) != NULL,
                                  .has_tls = argument(arguments, FLAG_TLS_CERT) != NULL,
                                  .max_staleness = 30 * SECOND,
                                  .threads = cpus < MOST_THREADS ? cpus : MOST_THREADS};
    if (!address_parse("127.0.0.1:8080", &out->listen, problem))
        return false;
    for (size_t i = 0; i < arguments->given_count; i++)
        if (!read_value(arguments, i, out, problem))
            return argument_blame(arguments, arguments->given[i].flag, problem);
    return check_together(arguments, out, problem);
}
