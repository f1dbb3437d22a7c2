#include "server/options.h"

#include "auth/base/dns.h"
#include "cache/decode/policy_decoder.h"
#include "cache/kube/selector.h"
#include "cache/sources/sources.h"
#include "server/budget.h"
#include "server/resources.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* kube-apiserver gives up on a webhook after 30 s, and the cause of a failure must reach it before then. */
#define LONGEST_WAIT (20 * SECOND)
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
    [FLAG_MAX_WAIT] = {.name = "max-wait",
                       .value = "DURATION",
                       .help = "hold a review this long for the cache; default 5s"},
    [FLAG_MAX_MEMORY] = {.name = "max-memory",
                         .value = "SIZE",
                         .help = "such as 512Mi; default: the container's or machine's"},
    [FLAG_POLICY] = {.name = "policy",
                     .value = "FILE",
                     .help = "rules that refuse tokens which Kubernetes would accept",
                     .details = POLICY_FORMAT_HELP},
    [FLAG_OBSERVE] = {.name = "observe", .help = "judge and audit as usual, but reply with a skip"},
    [FLAG_THREADS] = {.name = "threads", .value = "N", .help = "default: the CPUs that this process may use"},
    [FLAG_METRICS_LISTEN] = {.name = "metrics-listen",
                             .value = "HOST:PORT",
                             .help = "metrics and probes on plain HTTP, open to anyone"},
    [FLAG_SHUTDOWN_DELAY] = {.name = "shutdown-delay",
                             .value = "DURATION",
                             .help = "keep serving, unready, after SIGTERM; default 0s"},
    [FLAG_SHARE_PORT] = {.name = "share-port",
                         .help = "start beside another bootgate, to replace it with no gap"},
};

/* These flags each add one cluster, and may name it. */
static bool flag_names_cluster(size_t flag)
{
    return flag == FLAG_TOKENS || flag == FLAG_KUBECONFIG || flag == FLAG_IN_CLUSTER;
}

static bool flag_is_source(size_t flag)
{
    return flag_names_cluster(flag) || flag == FLAG_KUBECONFIG_DIR || flag == FLAG_DISCOVER;
}

static bool flag_needs_discover(size_t flag)
{
    return flag == FLAG_DISCOVER_KUBECONFIG || flag == FLAG_DISCOVER_NAMESPACE ||
           flag == FLAG_DISCOVER_SELECTOR || flag == FLAG_DISCOVER_KEY;
}

bool named_source_read(const struct argument *given, struct named_source *out, struct problem *problem)
{
    *out = (struct named_source){0};
    struct span name = SPAN(DEFAULT_CLUSTER);
    if (given->flag == FLAG_IN_CLUSTER) {
        if (given->value[0] != '\0')
            name = span_of(given->value);
    } else {
        /* An equals sign after a slash belongs to the path, so ./a=b is a path with no name. */
        size_t name_size = strcspn(given->value, "=/");
        out->path = given->value;
        if (given->value[name_size] == '=') {
            name = (struct span){given->value, name_size};
            out->path += name_size + 1;
        }
    }
    if (!cluster_name_valid(name))
        return problem_set(problem, CLUSTER_NAME_RULE);
    if (out->path && out->path[0] == '\0')
        return problem_set(problem, "the path is empty");
    memcpy(out->name, name.data, name.size);
    return true;
}

/* Checks the argument at this index, and that no earlier one names the same cluster. */
static bool check_named_source(const struct arguments *arguments, size_t index, struct problem *problem)
{
    struct named_source source;
    if (!named_source_read(&arguments->given[index], &source, problem))
        return false;
    for (size_t i = 0; i < index; i++) {
        if (!flag_names_cluster(arguments->given[i].flag))
            continue;
        struct named_source earlier;
        if (!named_source_read(&arguments->given[i], &earlier, problem))
            return false;
        if (strcmp(earlier.name, source.name) == 0)
            return problem_set(problem, "two flags name the cluster \"%s\"; give each its own NAME",
                               source.name);
    }
    return true;
}

/* Checks the --discover at this index, and that no earlier one has the same preset. */
static bool check_preset(const struct arguments *arguments, size_t index, struct problem *problem)
{
    const char *name = arguments->given[index].value;
    for (size_t i = 0; i < index; i++) {
        const struct argument *earlier = &arguments->given[i];
        if (earlier->flag == FLAG_DISCOVER && strcmp(earlier->value, name) == 0)
            return problem_set(problem, "one preset is given twice");
    }
    if (!preset_named(name))
        return problem_set(problem, "expected cluster-api, kamaji or secrets");
    return true;
}

static bool read_duration_flag(struct span text, int64_t least, int64_t most, int64_t *out,
                               struct problem *problem)
{
    bool parsed = duration_parse(text, out);
    if (!parsed || *out < least || *out > most)
        return problem_set(problem, "expected a duration from %s to %s, such as 30s",
                           duration_format(least).text, duration_format(most).text);
    return true;
}

/* Reads a Kubernetes quantity, such as 512Mi, 1.5G or 1e9. */
static bool quantity_parse(const char *text, double *out)
{
    static const struct {
        const char *suffix;
        double factor;
    } units[] = {{"", 1},        {"m", 1e-3},    {"k", 1e3},     {"M", 1e6},     {"G", 1e9},
                 {"T", 1e12},    {"P", 1e15},    {"E", 1e18},    {"Ki", 0x1p10}, {"Mi", 0x1p20},
                 {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}, {"Ei", 0x1p60}};
    char *suffix;
    double number = strtod(text, &suffix);
    /* strtod also takes white space, hexadecimal, "inf" and "nan". */
    if (suffix == text || suffix > text + strspn(text, "0123456789.eE+-"))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(suffix, units[i].suffix) == 0) {
            *out = number * units[i].factor;
            return true;
        }
    }
    return false;
}

static bool read_max_memory(const char *text, size_t *out, struct problem *problem)
{
    double bytes;
    if (!quantity_parse(text, &bytes))
        return problem_set(problem, "expected a size as Kubernetes spells it, such as 512Mi or 1G");
    if (bytes < (double)BUDGET_LEAST_MEMORY)
        return problem_set(problem, "too small to run in; give at least %zuMi", BUDGET_LEAST_MEMORY / MIB);
    if (bytes >= (double)SIZE_MAX)
        return problem_set(problem, "more than a process can address");
    *out = (size_t)bytes;
    return true;
}

static bool read_thread_count(struct span text, unsigned *out, struct problem *problem)
{
    uint64_t count;
    bool parsed = span_to_number(text, MOST_THREADS, &count);
    if (!parsed || count == 0)
        return problem_set(problem, "expected a number from 1 to %d", MOST_THREADS);
    *out = (unsigned)count;
    return true;
}

static bool read_serve_argument(const struct arguments *arguments, size_t index, struct serve_options *out,
                                struct problem *problem)
{
    const struct argument *given = &arguments->given[index];
    struct span value = span_of(given->value);
    if (flag_names_cluster(given->flag))
        return check_named_source(arguments, index, problem);
    if (flag_needs_discover(given->flag) && !argument(arguments, FLAG_DISCOVER))
        return problem_set(problem, "it needs --discover");
    switch (given->flag) {
    case FLAG_LISTEN:
        return address_parse(given->value, &out->listen, problem);
    case FLAG_METRICS_LISTEN:
        return address_parse(given->value, &out->metrics_listen, problem);
    case FLAG_DISCOVER:
        return check_preset(arguments, index, problem);
    case FLAG_DISCOVER_NAMESPACE:
        if (!dns_label_valid(value))
            return problem_set(problem, "not the name of a namespace");
        return true;
    case FLAG_DISCOVER_SELECTOR:
        return selector_check(value, problem);
    case FLAG_MAX_STALENESS:
        return read_duration_flag(value, 2 * SECOND, 24 * HOUR, &out->max_staleness, problem);
    case FLAG_MAX_WAIT:
        return read_duration_flag(value, 0, LONGEST_WAIT, &out->max_wait, problem);
    case FLAG_MAX_MEMORY:
        return read_max_memory(given->value, &out->max_memory, problem);
    case FLAG_SHUTDOWN_DELAY:
        return read_duration_flag(value, 0, HOUR, &out->shutdown_delay, problem);
    case FLAG_SHARE_PORT:
        out->sharing = PORT_SHARED;
        return true;
    case FLAG_THREADS:
        return read_thread_count(value, &out->threads, problem);
    default:
        if (serve_flags[given->flag].value && value.size == 0)
            return problem_set(problem, "the value is empty");
        return true;
    }
}

static bool check_tls_flags(const struct arguments *arguments, const struct serve_options *options,
                            struct problem *problem)
{
    bool has_certificate = argument(arguments, FLAG_TLS_CERT) != NULL;
    bool has_key = argument(arguments, FLAG_TLS_KEY) != NULL;
    bool has_client_ca = argument(arguments, FLAG_CLIENT_CA) != NULL;
    if (has_certificate && has_key && has_client_ca)
        return true;
    if (has_certificate || has_key || has_client_ca)
        return problem_set(
            problem, "give all of --tls-cert-file, --tls-private-key-file and --client-ca-file, or none");
    if (!address_is_loopback(&options->listen))
        return problem_set(problem,
                           "--listen beyond loopback needs mutual TLS: give --tls-cert-file, "
                           "--tls-private-key-file and --client-ca-file, which `bootgate init` makes");
    if (argument(arguments, FLAG_DENY_CALLERS))
        return problem_set(problem, "--deny-callers needs mutual TLS");
    return true;
}

static bool check_has_source(const struct arguments *arguments, struct problem *problem)
{
    for (size_t i = 0; i < arguments->given_count; i++)
        if (flag_is_source(arguments->given[i].flag))
            return true;
    return problem_set(problem,
                       "give a source: --tokens, --kubeconfig, --in-cluster, --kubeconfig-dir or --discover");
}

bool serve_options_read(const struct arguments *arguments, struct serve_options *out, struct problem *problem)
{
    unsigned cpus = usable_cpus();
    size_t memory = usable_memory(CGROUP_ROOT);
    *out = (struct serve_options){.has_metrics_listen = argument(arguments, FLAG_METRICS_LISTEN) != NULL,
                                  .has_tls = argument(arguments, FLAG_TLS_CERT) != NULL,
                                  .max_staleness = 30 * SECOND,
                                  .max_wait = 5 * SECOND,
                                  .max_memory = MAX(memory, BUDGET_LEAST_MEMORY),
                                  .threads = cpus < MOST_THREADS ? cpus : MOST_THREADS};
    if (!address_parse("127.0.0.1:8080", &out->listen, problem))
        return false;
    for (size_t i = 0; i < arguments->given_count; i++)
        if (!read_serve_argument(arguments, i, out, problem))
            return argument_blame(arguments, arguments->given[i].flag, problem);
    if (!check_tls_flags(arguments, out, problem))
        return false;
    return check_has_source(arguments, problem);
}
