/* `bootgate serve`: puts the parts together, runs the cache's event loop, and takes them apart in order. */
#include "cache/clock.h"
#include "cache/sources/sources.h"
#include "server/api/api.h"
#include "server/log/cache_observer.h"
#include "server/log/log.h"
#include "server/options.h"
#include "server/resources.h"
#include "server/tls/client_ca.h"
#include "server/tls/deny_list.h"
#include "server/tls/serving_pair.h"

#include <signal.h>
#include <unistd.h>

#define LONGEST_DRAIN (5 * SECOND)
enum {
    DRAIN_CHECK_MS = 10,
    LAST_RESORT_SECONDS = 9,
    METRICS_CONNECTIONS = 64,
};

struct server {
    const struct arguments *arguments;
    struct serve_options options;
    uv_loop_t loop;
    uv_signal_t signals[2];
    uv_timer_t timer;
    int64_t drain_until; /* zero until the port has closed */
    struct fleet fleet;
    struct api api;
    struct listener metrics;
};

static bool follow_settings(struct server *server, struct problem *problem)
{
    struct api *api = &server->api;
    const struct {
        size_t flag;
        struct setting *setting;
        const struct setting_type *type;
    } settings[] = {{FLAG_TLS_CERT, &api->tls.serving_pair, &serving_pair_type},
                    {FLAG_CLIENT_CA, &api->tls.client_ca, &client_ca_type},
                    {FLAG_DENY_CALLERS, &api->tls.deny_list, &deny_list_type},
                    {FLAG_POLICY, &api->policy, &policy_type}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *path = argument(server->arguments, settings[i].flag);
        const char *key =
            settings[i].flag == FLAG_TLS_CERT ? argument(server->arguments, FLAG_TLS_KEY) : NULL;
        if (path && !setting_follow(settings[i].setting, settings[i].type, path, key,
                                    &server->fleet.followers, problem))
            return key ? problem_locate(problem, "--tls-cert-file, --tls-private-key-file")
                       : argument_blame(server->arguments, settings[i].flag, problem);
    }
    return true;
}

static bool add_source(struct server *server, const struct argument *given, struct problem *problem)
{
    const struct arguments *arguments = server->arguments;
    struct fleet *fleet = &server->fleet;
    struct named_source source;
    switch (given->flag) {
    case FLAG_TOKENS:
        return named_source_read(given, &source, problem) &&
               source_add_tokens(fleet, source.name, source.path, problem);
    case FLAG_KUBECONFIG:
    case FLAG_IN_CLUSTER:
        return named_source_read(given, &source, problem) &&
               source_add_kubeconfig(fleet, source.name, source.path, problem);
    case FLAG_KUBECONFIG_DIR:
        return source_add_kubeconfig_folder(fleet, given->value, problem);
    default:
        return source_add_discovery(fleet,
                                    &(struct discovery_options){preset_named(given->value),
                                                                argument(arguments, FLAG_DISCOVER_KUBECONFIG),
                                                                argument(arguments, FLAG_DISCOVER_NAMESPACE),
                                                                argument(arguments, FLAG_DISCOVER_SELECTOR),
                                                                argument(arguments, FLAG_DISCOVER_KEY)},
                                    problem);
    }
}

/* The flags are numbered by rank, so the higher sources have their names first. */
static bool add_sources(struct server *server, struct problem *problem)
{
    const struct arguments *arguments = server->arguments;
    for (size_t flag = FLAG_TOKENS; flag <= FLAG_DISCOVER; flag++)
        for (size_t i = 0; i < arguments->given_count; i++)
            if (arguments->given[i].flag == flag && !add_source(server, &arguments->given[i], problem))
                return argument_blame(arguments, flag, problem);
    return true;
}

static void announce_port(const struct listener *listener, const char *which)
{
    struct address_text address = address_format(&listener->options.address.any);
    const struct log_field fields[] = {{"address", address.text}, {"listener", which}};
    log_event(LOG_INFO, "listening", listener->options.tls ? "mutual TLS" : "plain HTTP", fields,
              COUNT_OF(fields));
}

static bool open_ports(struct server *server, struct roster_limits limits, struct problem *problem)
{
    const struct serve_options *options = &server->options;
    struct api *api = &server->api;
    struct listener_options main_port = {options->listen, options->has_tls ? &api->tls : NULL,
                                         api_service(api), limits, options->threads};
    struct listener_options metrics_port = {options->metrics_listen,
                                            NULL,
                                            api_metrics_service(api),
                                            {METRICS_CONNECTIONS, METRICS_CONNECTIONS, METRICS_CONNECTIONS},
                                            1};
    if (!listener_start(&api->listener, &main_port, problem))
        return argument_blame(server->arguments, FLAG_LISTEN, problem);
    if (options->has_metrics_listen && !listener_start(&server->metrics, &metrics_port, problem))
        return argument_blame(server->arguments, FLAG_METRICS_LISTEN, problem);
    announce_port(&api->listener, "main");
    if (options->has_metrics_listen)
        announce_port(&server->metrics, "metrics");
    return true;
}

/* The cache runs on meanwhile, so the last answers are as right as the others. */
static void drain(uv_timer_t *timer)
{
    struct server *server = timer->data;
    if (server->drain_until == 0) {
        listener_quiesce(&server->api.listener);
        server->drain_until = clock_monotonic() + LONGEST_DRAIN;
    } else if (roster_totals(&server->api.listener.roster).busy == 0 ||
               clock_monotonic() >= server->drain_until) {
        uv_stop(&server->loop);
    }
}

static void on_last_resort(int number)
{
    (void)number;
    _exit(OUTCOME_OK);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    (void)number;
    struct server *server = handle->data;
    if (atomic_exchange(&server->api.listener.leaving, true))
        return;
    log_event(LOG_INFO, "stopping", "finishing the requests in flight", NULL, 0);
    (void)uv_timer_start(&server->timer, drain, (uint64_t)(server->options.shutdown_delay / MILLISECOND),
                         DRAIN_CHECK_MS);
    /* A thread that is reading a huge manifest, or a hung disk, can't be called back. */
    (void)signal(SIGALRM, on_last_resort);
    alarm((unsigned)(server->options.shutdown_delay / SECOND) + LAST_RESORT_SECONDS);
}

static bool handle_signals(struct server *server, struct problem *problem)
{
    static const int numbers[COUNT_OF(server->signals)] = {SIGTERM, SIGINT};
    (void)signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (uv_signal_init(&server->loop, &server->signals[i]) != 0)
            return problem_set(problem, "can't handle signals");
        server->signals[i].data = server;
        (void)uv_signal_start(&server->signals[i], on_stop_signal, numbers[i]);
        uv_unref((uv_handle_t *)&server->signals[i]);
    }
    return true;
}

static void take_apart(struct server *server)
{
    struct api *api = &server->api;
    listener_stop(&server->metrics);
    listener_stop(&api->listener);
    api->listener.leaving = true;
    fleet_stop(&server->fleet);
    uv_close((uv_handle_t *)&server->timer, NULL);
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
}

static enum outcome run(const struct arguments *arguments, struct problem *problem)
{
    struct server server = {.arguments = arguments,
                            .api = {.fleet = &server.fleet, .observe = argument(arguments, FLAG_OBSERVE)}};
    if (!serve_options_read(arguments, &server.options, problem))
        return OUTCOME_USAGE;
    struct roster_limits limits = claim_descriptors();
    if (uv_loop_init(&server.loop) != 0) {
        problem_set(problem, "can't start the event loop");
        return OUTCOME_FAILED;
    }
    (void)uv_timer_init(&server.loop, &server.timer);
    server.timer.data = &server;
    bool started = (fleet_start(&server.fleet, &server.loop, server.options.max_staleness,
                                cache_observer(&server.api.tallies)) ||
                    problem_no_memory(problem)) &&
                   handle_signals(&server, problem) && log_start(problem) &&
                   follow_settings(&server, problem) && add_sources(&server, problem) &&
                   open_ports(&server, limits, problem);
    if (started) {
        (void)uv_run(&server.loop, UV_RUN_DEFAULT);
    }
    take_apart(&server);
    return started ? OUTCOME_OK : OUTCOME_FAILED;
}

const struct command serve_command = {"serve", "", "Answer TokenReviews", serve_flags, SERVE_FLAG_COUNT, 0,
                                      0,       run};
