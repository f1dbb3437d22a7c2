/* `bootgate serve`: puts the parts together, runs the cache's event loop, and takes them apart in order. */
#include "cache/clock.h"
#include "cache/sources/sources.h"
#include "server/api/api.h"
#include "server/budget.h"
#include "server/log/cache_observer.h"
#include "server/log/log.h"
#include "server/options.h"
#include "server/policy_setting.h"
#include "server/resources.h"
#include "server/tls/client_ca.h"
#include "server/tls/deny_list.h"
#include "server/tls/serving_pair.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_DRAIN (5 * SECOND)
/* Held reviews are answered this long before the drain ends, which leaves time to send the replies. */
#define LAST_REPLIES (1 * SECOND)
#define MMAP_THRESHOLD (32 * KIB)
enum {
    DRAIN_CHECK_MS = 10,
    /* Where the other process does not share its port, callers are refused for about this long after it ends.
     */
    PORT_CHECK_MS = 1,
    EXIT_DEADLINE_SECONDS = 9,
};

struct server {
    const struct arguments *arguments;
    struct serve_options options;
    struct budget budget;
    uv_loop_t loop;
    uv_check_t descriptor_check;
    size_t cluster_connections; /* when the callers' limits were last set */
    uv_signal_t signals[5];
    uv_timer_t timer;
    int64_t drain_until;
    bool standing_by;        /* the caches are live, and only the port is lacking */
    struct problem *problem; /* for a fault that ends the loop */
    bool failed;
    struct fleet fleet;
    struct api api;
    struct listener metrics;
};

static bool follow_setting(struct server *server, enum serve_flag flag, struct setting *setting,
                           const struct setting_type *type, struct problem *problem)
{
    const char *path = argument(server->arguments, flag);
    if (!path)
        return true;
    if (!setting_follow(setting, type, path, NULL, &server->fleet.followers, problem))
        return argument_blame(server->arguments, flag, problem);
    return true;
}

static bool follow_settings(struct server *server, struct problem *problem)
{
    struct api *api = &server->api;
    if (server->options.has_tls) {
        if (!setting_follow(&api->tls.serving_pair, &serving_pair_type,
                            argument(server->arguments, FLAG_TLS_CERT),
                            argument(server->arguments, FLAG_TLS_KEY), &server->fleet.followers, problem))
            return problem_locate(problem, "--tls-cert-file, --tls-private-key-file");
    }
    if (!follow_setting(server, FLAG_CLIENT_CA, &api->tls.client_ca, &client_ca_type, problem))
        return false;
    if (!follow_setting(server, FLAG_DENY_CALLERS, &api->tls.deny_list, &deny_list_type, problem))
        return false;
    return follow_setting(server, FLAG_POLICY, &api->policy, &policy_setting_type, problem);
}

static bool add_discovery(struct server *server, const char *preset, struct problem *problem)
{
    const struct arguments *arguments = server->arguments;
    struct discovery_options options = {preset_named(preset), argument(arguments, FLAG_DISCOVER_KUBECONFIG),
                                        argument(arguments, FLAG_DISCOVER_NAMESPACE),
                                        argument(arguments, FLAG_DISCOVER_SELECTOR),
                                        argument(arguments, FLAG_DISCOVER_KEY)};
    if (!source_add_discovery(&server->fleet, &options, problem))
        return false;
    server->api.discoveries[server->fleet.discovery_count - 1] = options;
    return true;
}

static bool add_source(struct server *server, const struct argument *given, struct problem *problem)
{
    struct fleet *fleet = &server->fleet;
    struct named_source source;
    switch (given->flag) {
    case FLAG_TOKENS:
        if (!named_source_read(given, &source, problem))
            return false;
        return source_add_tokens(fleet, source.name, source.path, problem);
    case FLAG_KUBECONFIG:
    case FLAG_IN_CLUSTER:
        if (!named_source_read(given, &source, problem))
            return false;
        return source_add_kubeconfig(fleet, source.name, source.path, problem);
    case FLAG_KUBECONFIG_DIR:
        return source_add_kubeconfig_folder(fleet, given->value, problem);
    default:
        return add_discovery(server, given->value, problem);
    }
}

/* Sources that win a contested name are added first, so that no other holds it even for a moment. */
static bool add_sources(struct server *server, struct problem *problem)
{
    static const enum serve_flag by_precedence[] = {FLAG_TOKENS, FLAG_KUBECONFIG, FLAG_IN_CLUSTER,
                                                    FLAG_KUBECONFIG_DIR, FLAG_DISCOVER};
    const struct arguments *arguments = server->arguments;
    for (size_t i = 0; i < COUNT_OF(by_precedence); i++) {
        for (size_t j = 0; j < arguments->given_count; j++) {
            const struct argument *given = &arguments->given[j];
            if (given->flag != by_precedence[i])
                continue;
            if (!add_source(server, given, problem))
                return argument_blame(arguments, given->flag, problem);
        }
    }
    return true;
}

static void log_listening(const struct port *port, const char *which)
{
    struct address_text address = address_format(&port->options.address.any);
    const struct log_field fields[] = {{"address", address.text}, {"listener", which}};
    const char *protocol = "plain HTTP";
    if (port->options.tls)
        protocol = "mutual TLS";
    log_event(LOG_INFO, "listening", protocol, fields, COUNT_OF(fields));
}

/* Runs after each turn of the loop. Callers may use the descriptors that the clusters do not, so their limits
 * follow the number of connections to clusters. */
static void share_descriptors(uv_check_t *check)
{
    struct server *server = check->data;
    size_t in_use = server->fleet.transfers.connections;
    if (in_use == server->cluster_connections)
        return;
    server->cluster_connections = in_use;
    connection_table_set_limits(&server->api.listener.port.connections,
                                budget_caller_limits(&server->budget, in_use), clock_monotonic());
}

static bool open_ports(struct server *server, struct problem *problem)
{
    const struct serve_options *options = &server->options;
    struct api *api = &server->api;
    const struct budget *budget = &server->budget;
    struct port_options main_port = {.address = options->listen,
                                     .sharing = options->sharing,
                                     .service = api_service(api),
                                     .limits = budget_caller_limits(budget, 0),
                                     .threads = options->threads};
    budget_fit_requests(budget, &main_port.service.limits);
    if (options->has_tls)
        main_port.tls = &api->tls;
    if (!listener_start(&api->listener, &main_port, problem))
        return argument_blame(server->arguments, FLAG_LISTEN, problem);

    if (options->has_metrics_listen) {
        struct port_options metrics_port = {
            .address = options->metrics_listen,
            .sharing = options->sharing,
            .service = api_metrics_service(api),
            .limits = {budget->metrics_connections, budget->metrics_connections, budget->metrics_connections},
            .threads = 1};
        budget_fit_requests(budget, &metrics_port.service.limits);
        if (!listener_start(&server->metrics, &metrics_port, problem))
            return argument_blame(server->arguments, FLAG_METRICS_LISTEN, problem);
    }

    (void)uv_check_start(&server->descriptor_check, share_descriptors);
    log_listening(&api->listener.port, "main");
    if (options->has_metrics_listen)
        log_listening(&server->metrics.port, "metrics");
    return true;
}

static bool ports_in_use(const struct serve_options *options, enum port_sharing sharing)
{
    if (address_in_use(&options->listen, sharing))
        return true;
    return options->has_metrics_listen && address_in_use(&options->metrics_listen, sharing);
}

static void check_cluster_is_live(void *all_live, struct cluster *cluster)
{
    if (freshness_report(&cluster->freshness, clock_monotonic()).state != CACHE_LIVE)
        *(bool *)all_live = false;
}

static bool every_cache_is_live(struct fleet *fleet)
{
    bool all_live = fleet_ready(fleet);
    if (all_live)
        registry_each(&fleet->registry, check_cluster_is_live, &all_live);
    return all_live;
}

/* A process that can't answer yet must take no callers from one that can. Free ports are opened at once,
 * because a held review is better than a refused connection. */
static bool may_open_shared_ports(struct server *server)
{
    if (!ports_in_use(&server->options, PORT_EXCLUSIVE))
        return true;
    if (!server->standing_by) {
        if (!every_cache_is_live(&server->fleet))
            return false;
        server->standing_by = true;
        log_event(LOG_INFO, "standing-by", "every cache is live, so the other process may be stopped", NULL,
                  0);
    }
    return !ports_in_use(&server->options, PORT_SHARED);
}

static void open_shared_ports(uv_timer_t *timer)
{
    struct server *server = timer->data;
    if (!may_open_shared_ports(server))
        return;
    (void)uv_timer_stop(timer);
    if (!open_ports(server, server->problem)) {
        server->failed = true;
        uv_stop(&server->loop);
    }
}

/* The cache keeps running meanwhile, so the last answers are as right as the others. */
static void drain_check(uv_timer_t *timer)
{
    struct server *server = timer->data;
    struct port *port = &server->api.listener.port;
    int64_t time_left = server->drain_until - clock_monotonic();
    if (time_left <= LAST_REPLIES)
        port->deferrals_ended = true;
    if (connection_table_totals(&port->connections).busy == 0 || time_left <= 0)
        uv_stop(&server->loop);
}

static void drain_begin(uv_timer_t *timer)
{
    struct server *server = timer->data;
    listener_stop_accepting(&server->api.listener);
    server->drain_until = clock_monotonic() + LONGEST_DRAIN;
    (void)uv_timer_start(timer, drain_check, DRAIN_CHECK_MS, DRAIN_CHECK_MS);
}

static void on_exit_deadline(int number)
{
    (void)number;
    _exit(OUTCOME_OK);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    (void)number;
    struct server *server = handle->data;
    if (atomic_exchange(&server->api.listener.port.stopping, true))
        return;
    log_event(LOG_INFO, "stopping", "finishing the requests in flight", NULL, 0);
    (void)uv_timer_start(&server->timer, drain_begin,
                         (uint64_t)(server->options.shutdown_delay / MILLISECOND), 0);
    /* A thread that is reading a huge manifest, or a hung disk, can't be interrupted, so the exit has a
     * deadline. */
    (void)signal(SIGALRM, on_exit_deadline);
    alarm((unsigned)(server->options.shutdown_delay / SECOND) + EXIT_DEADLINE_SECONDS);
}

/* Log rotators and habit send these to make a server reload. */
static void on_reload_signal(uv_signal_t *handle, int number)
{
    (void)handle;
    log_event(LOG_INFO, "signal-ignored", "no signal is needed: files are read again whenever they change",
              &(struct log_field){"signal", strsignal(number)}, 1);
}

static bool handle_signals(struct server *server, struct problem *problem)
{
    static const struct {
        int number;
        uv_signal_cb handler;
    } handled[COUNT_OF(server->signals)] = {
        {SIGTERM, on_stop_signal},   {SIGINT, on_stop_signal},    {SIGHUP, on_reload_signal},
        {SIGUSR1, on_reload_signal}, {SIGUSR2, on_reload_signal},
    };
    /* A write to a closed pipe, or past the limit on a file's size, then fails, and the log counts the loss.
     */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(handled); i++) {
        if (uv_signal_init(&server->loop, &server->signals[i]) != 0)
            return problem_set(problem, "can't handle signals");
        server->signals[i].data = server;
        (void)uv_signal_start(&server->signals[i], handled[i].handler, handled[i].number);
        uv_unref((uv_handle_t *)&server->signals[i]);
    }
    return true;
}

static void server_destroy(struct server *server)
{
    struct api *api = &server->api;
    listener_stop(&server->metrics);
    /* This ends every hold, which must come before the fleet stops. */
    listener_stop(&api->listener);
    /* A signal that comes now must not start the timer again. */
    api->listener.port.stopping = true;
    fleet_stop(&server->fleet);
    uv_close((uv_handle_t *)&server->timer, NULL);
    uv_close((uv_handle_t *)&server->descriptor_check, NULL);
    (void)uv_run(&server->loop, UV_RUN_DEFAULT);
    log_stop();

    /* Only now, since closing these brings back the default action, and a second signal would cut the flush
     * short. */
    for (size_t i = 0; i < COUNT_OF(server->signals) && server->signals[i].data; i++)
        uv_close((uv_handle_t *)&server->signals[i], NULL);
    (void)uv_run(&server->loop, UV_RUN_DEFAULT);
    (void)uv_loop_close(&server->loop);
    fleet_destroy(&server->fleet);
    setting_destroy(&api->tls.serving_pair);
    setting_destroy(&api->tls.client_ca);
    setting_destroy(&api->tls.deny_list);
    setting_destroy(&api->policy);
    tallies_destroy(&api->tallies);
}

static bool server_start(struct server *server, struct problem *problem)
{
    if (!fleet_start(&server->fleet, &server->loop, server->options.max_staleness,
                     cache_observer(&server->api.tallies)))
        return problem_no_memory(problem);
    fleet_set_limits(&server->fleet, server->budget.memory, server->budget.cluster_connections);
    if (!handle_signals(server, problem))
        return false;
    if (!log_start(problem))
        return false;
    if (!follow_settings(server, problem))
        return false;
    if (!add_sources(server, problem))
        return false;
    if (server->options.sharing == PORT_SHARED && ports_in_use(&server->options, PORT_EXCLUSIVE)) {
        log_event(LOG_INFO, "port-in-use", "another process has the port; waiting until every cache is live",
                  NULL, 0);
        (void)uv_timer_start(&server->timer, open_shared_ports, PORT_CHECK_MS, PORT_CHECK_MS);
        return true;
    }
    return open_ports(server, problem);
}

static enum outcome serve_run(const struct arguments *arguments, struct problem *problem)
{
    struct server server = {.arguments = arguments,
                            .problem = problem,
                            .api = {.fleet = &server.fleet, .observe = argument(arguments, FLAG_OBSERVE)}};
    if (!serve_options_read(arguments, &server.options, problem))
        return OUTCOME_USAGE;
    server.api.max_wait = server.options.max_wait;
    server.budget = budget_of(&(struct budget_terms){.memory = server.options.max_memory,
                                                     .open_files = raise_open_file_limit(),
                                                     .threads = server.options.threads,
                                                     .has_metrics_port = server.options.has_metrics_listen});
    /* A list's pages get mappings of their own. In the heap they would leave holes among the connections that
     * outlive them, and a fleet would take half as much memory again. */
    (void)mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    if (uv_loop_init(&server.loop) != 0) {
        problem_set(problem, "can't start the event loop");
        return OUTCOME_FAILED;
    }
    (void)uv_timer_init(&server.loop, &server.timer);
    server.timer.data = &server;
    (void)uv_check_init(&server.loop, &server.descriptor_check);
    server.descriptor_check.data = &server;

    enum outcome outcome = OUTCOME_FAILED;
    if (server_start(&server, problem)) {
        (void)uv_run(&server.loop, UV_RUN_DEFAULT);
        if (!server.failed)
            outcome = OUTCOME_OK;
    }
    server_destroy(&server);
    return outcome;
}

const struct command serve_command = {
    "serve", "", "Answer TokenReviews", serve_flags, SERVE_FLAG_COUNT, 0, 0, serve_run};
