/* The route table, and who may call what. No request's body is read until it has been admitted here. */
#include "server/api/api.h"
#include "server/api/envelope.h"
#include "server/api/token_review.h"
#include "server/log/log.h"

#include <string.h>

enum access {
    ACCESS_OPERATOR,    /* a route that names no access gets this, the narrowest */
    ACCESS_ITS_CLUSTER, /* an operator, or the cluster that the path names */
    ACCESS_ANYONE,
};

struct route {
    const char *method;
    const char *pattern; /* a star is one segment: first the cluster, then the token ID */
    void (*answer)(struct api *api, struct exchange *exchange, const struct path_names *names);
    void (*resume)(struct api *api, struct exchange *exchange,
                   const struct path_names *names); /* if it defers */
    enum access access;
    bool wants_body;
    bool is_slow;
    bool on_metrics_port;
};

static void reply_text(struct exchange *exchange, unsigned status, const char *text)
{
    buffer_append_text(exchange_reply(exchange, status, CONTENT_TEXT), text);
}

static void route_livez(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    (void)names;
    if (fleet_alive(api->fleet))
        reply_text(exchange, MHD_HTTP_OK, "ok\n");
    else
        reply_text(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the event loop is stuck\n");
}

static void route_readyz(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    (void)names;
    if (api->listener.port.stopping)
        reply_text(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "stopping\n");
    else if (!fleet_ready(api->fleet))
        reply_text(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "starting\n");
    else
        reply_text(exchange, MHD_HTTP_OK, "ok\n");
}

static const struct route routes[] = {
    {"POST", "/clusters/*/authenticate", route_review, route_review_resume, .access = ACCESS_ITS_CLUSTER,
     .wants_body = true},
    {"POST", "/authenticate", route_review, route_review_resume, .access = ACCESS_ITS_CLUSTER,
     .wants_body = true},
    {"POST", "/clusters/*/admit", route_admit, route_admit_resume, .access = ACCESS_ITS_CLUSTER,
     .wants_body = true},
    {"POST", "/admit", route_admit, route_admit_resume, .access = ACCESS_ITS_CLUSTER, .wants_body = true},
    {"GET", "/livez", route_livez, .access = ACCESS_ANYONE, .on_metrics_port = true},
    {"GET", "/readyz", route_readyz, .access = ACCESS_ANYONE, .on_metrics_port = true},
    {"GET", "/metrics", route_metrics, .access = ACCESS_OPERATOR, .is_slow = true, .on_metrics_port = true},
    {"GET", "/clusters", route_clusters, .access = ACCESS_OPERATOR, .is_slow = true},
    {"GET", "/clusters/*/tokens", route_tokens, .access = ACCESS_ITS_CLUSTER, .is_slow = true},
    {"GET", "/clusters/*/tokens/*", route_token, .access = ACCESS_ITS_CLUSTER, .is_slow = true},
    {"POST", "/clusters/*/tokens/*/check", route_token_check, .access = ACCESS_ITS_CLUSTER,
     .wants_body = true, .is_slow = true},
    {"GET", "/clusters/*/activity", route_activity, .access = ACCESS_ITS_CLUSTER, .is_slow = true},
    {"GET", "/clusters/*/gate", route_gate, route_gate, .access = ACCESS_ITS_CLUSTER},
};

/* What a pattern's stars matched, still percent-encoded. */
struct segments {
    struct span cluster;
    struct span id; /* its data is NULL where the pattern has no second star */
};

static bool pattern_matches(const char *pattern, const char *path, struct segments *out)
{
    *out = (struct segments){.cluster = SPAN(DEFAULT_CLUSTER)};
    struct span *segment = &out->cluster;
    for (; *pattern != '\0'; pattern++) {
        if (*pattern == '*') {
            *segment = (struct span){path, strcspn(path, "/")};
            path += segment->size;
            segment = &out->id;
        } else if (*pattern == *path) {
            path++;
        } else {
            return false;
        }
    }
    return *path == '\0';
}

static const struct route *route_find(const char *path, bool on_metrics_port, struct segments *segments)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (on_metrics_port && !routes[i].on_metrics_port)
            continue;
        if (pattern_matches(routes[i].pattern, path, segments))
            return &routes[i];
    }
    return NULL;
}

/* Where the segment is not a valid name, the cluster is left empty, which is nobody's name. */
static void path_names_read(struct path_names *names, const struct segments *segments)
{
    names->id = token_id_parse(segments->id);
    char decoded[3 * CLUSTER_NAME_LONGEST + 1];
    struct span name;
    if (!percent_decode(segments->cluster, decoded, sizeof decoded, &name))
        return;
    if (cluster_name_valid(name))
        memcpy(names->cluster, name.data, name.size + 1);
}

static bool route_allows_caller(const struct route *route, const struct identity *caller, const char *cluster)
{
    if (route->access == ACCESS_ANYONE)
        return true;
    if (caller->role == ROLE_OPERATOR)
        return true;
    if (route->access == ACCESS_ITS_CLUSTER && caller->role == ROLE_CLUSTER)
        return strcmp(identity_cluster(caller), cluster) == 0;
    return false;
}

static bool route_allows_method(const struct route *route, const char *method)
{
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    return strcmp(method, route->method) == 0;
}

static void log_refused_caller(const struct exchange *exchange, const char *caller, const char *why)
{
    log_client_event("caller-refused", why, exchange->peer, caller);
}

static void refuse_unauthenticated(struct exchange *exchange)
{
    exchange_refuse(exchange, MHD_HTTP_UNAUTHORIZED, "%s", exchange->caller->refusal);
    log_refused_caller(exchange, NULL, exchange->caller->refusal);
}

static void refuse_forbidden(struct exchange *exchange, const struct route *route)
{
    const char *caller = exchange->caller->identity.uri;
    const char *why = "this path is another cluster's";
    if (route->access == ACCESS_OPERATOR)
        why = "this path is for operators";
    exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "the certificate is for %s, and %s", caller, why);
    log_refused_caller(exchange, caller, why);
}

static void refuse_unknown_path(struct exchange *exchange, bool on_metrics_port)
{
    if (on_metrics_port)
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "this port has only /metrics, /livez and /readyz");
    else
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND,
                        "no such path; reviews go to /authenticate or /clusters/NAME/authenticate");
}

/* The caller is checked first, so that one who may not ask learns nothing of paths or clusters. */
static void api_admit(struct api *api, struct exchange *exchange, bool on_metrics_port)
{
    struct routed_request *request = exchange->request_state;
    const struct identity *caller = &exchange->caller->identity;
    if (caller->role == ROLE_OPERATOR && caller->expires.micros != 0)
        api->tallies.operator_expires = caller->expires.micros;

    struct segments segments;
    const struct route *route = route_find(exchange->path, on_metrics_port, &segments);
    bool open_to_anyone = route && route->access == ACCESS_ANYONE;
    if (caller->role == ROLE_NONE && !open_to_anyone) {
        refuse_unauthenticated(exchange);
        return;
    }
    if (!route) {
        refuse_unknown_path(exchange, on_metrics_port);
        return;
    }
    path_names_read(&request->names, &segments);
    if (!route_allows_caller(route, caller, request->names.cluster)) {
        refuse_forbidden(exchange, route);
        return;
    }
    if (!route_allows_method(route, exchange->method)) {
        exchange_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "use %s on this path", route->method);
        exchange->reply.header_name = MHD_HTTP_HEADER_ALLOW;
        exchange->reply.header_value = route->method;
        return;
    }
    if (request->names.cluster[0] == '\0') {
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "no cluster has that name: " CLUSTER_NAME_RULE);
        return;
    }
    if (segments.id.data && request->names.id == 0) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                        "give the token's ID alone: the six characters before its dot");
        return;
    }
    request->route = route;
    exchange->wants_body = route->wants_body;
    exchange->is_slow = route->is_slow;
}

static void api_admit_on_main_port(void *api, struct exchange *exchange)
{
    api_admit(api, exchange, false);
}

static void api_admit_on_metrics_port(void *api, struct exchange *exchange)
{
    api_admit(api, exchange, true);
}

static void api_answer(void *api, struct exchange *exchange)
{
    const struct routed_request *request = exchange->request_state;
    request->route->answer(api, exchange, &request->names);
}

/* The caller's certificate may have expired or been denied while the request waited. The route is called even
 * then, to let go of what it holds. */
static void api_resume(void *api, struct exchange *exchange)
{
    const struct routed_request *request = exchange->request_state;
    if (!route_allows_caller(request->route, &exchange->caller->identity, request->names.cluster))
        refuse_unauthenticated(exchange);
    request->route->resume(api, exchange, &request->names);
}

struct service api_service(struct api *api)
{
    return (struct service){
        .admit = api_admit_on_main_port,
        .answer = api_answer,
        .resume = api_resume,
        .context = api,
        .request_state_size = sizeof(struct routed_request),
        .connection_state_size = sizeof(struct routed_connection),
        .limits = {.body = REVIEW_BODY_LIMIT,
                   .quick_memory = {"reviews", 16 * MIB},
                   .slow_memory = {"listings", 64 * MIB},
                   .slow_requests = {"listings and scrapes", .in_all = 64, .per_caller = 8}},
    };
}

struct service api_metrics_service(struct api *api)
{
    struct service service = api_service(api);
    service.admit = api_admit_on_metrics_port;
    return service;
}
