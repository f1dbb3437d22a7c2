/* The route table, and who may call what. Nothing is read from a caller until it has passed here. */
#include "server/api/api.h"
#include "server/log/log.h"

#include <string.h>

enum access {
    ACCESS_OPERATOR, /* zero is the narrowest */
    ACCESS_ITS_CLUSTER,
    ACCESS_ANYONE,
};

struct route {
    const char *method;
    const char *pattern; /* a star is one segment: first the cluster, then the token ID */
    void (*answer)(struct api *api, struct exchange *exchange);
    enum access access;
    bool is_slow;
    bool on_metrics_port;
};

static void reply_probe(struct exchange *exchange, bool ok, const char *otherwise)
{
    struct buffer *body =
        exchange_reply(exchange, ok ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, CONTENT_TEXT);
    buffer_append_text(body, ok ? "ok\n" : otherwise);
}

static void route_livez(struct api *api, struct exchange *exchange)
{
    reply_probe(exchange, fleet_alive(api->fleet), "the event loop is stuck\n");
}

static void route_readyz(struct api *api, struct exchange *exchange)
{
    bool leaving = api->listener.leaving;
    reply_probe(exchange, fleet_ready(api->fleet) && !leaving, leaving ? "stopping\n" : "starting\n");
}

static const struct route routes[] = {
    {"POST", "/clusters/*/authenticate", route_review, ACCESS_ITS_CLUSTER, false, false},
    {"POST", "/authenticate", route_review, ACCESS_ITS_CLUSTER, false, false},
    {"GET", "/livez", route_livez, ACCESS_ANYONE, false, true},
    {"GET", "/readyz", route_readyz, ACCESS_ANYONE, false, true},
    {"GET", "/metrics", route_metrics, ACCESS_OPERATOR, true, true},
    {"GET", "/clusters", route_clusters, ACCESS_OPERATOR, true, false},
    {"GET", "/clusters/*/tokens", route_tokens, ACCESS_ITS_CLUSTER, true, false},
    {"GET", "/clusters/*/tokens/*", route_token, ACCESS_ITS_CLUSTER, true, false},
};

/* A route with no star is for the default cluster. */
static bool matches(const char *pattern, const char *path, struct span segments[2])
{
    segments[0] = SPAN(DEFAULT_CLUSTER);
    segments[1] = (struct span){0};
    for (; *pattern; pattern++) {
        if (*pattern == '*') {
            *segments = (struct span){path, strcspn(path, "/")};
            path += segments++->size;
        } else if (*pattern != *path++) {
            return false;
        }
    }
    return *path == '\0';
}

static void refuse_caller(struct exchange *exchange, unsigned status, const char *why)
{
    static struct log_throttle throttle;
    const struct identity *identity = &exchange->caller->identity;
    if (status == MHD_HTTP_FORBIDDEN)
        exchange_refuse(exchange, status, "the certificate is for %s, and %s", identity->uri, why);
    else
        exchange_refuse(exchange, status, "%s", why);
    const struct log_field fields[] = {{"peer", exchange->peer},
                                       {"caller", identity->role ? identity->uri : NULL}};
    if (log_throttle_allows(&throttle))
        log_event(LOG_ERROR, "caller-refused", why, fields, COUNT_OF(fields));
}

void refuse_unknown_cluster(struct exchange *exchange)
{
    exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "no cluster is named \"%s\"; `bootgate status` lists them",
                    exchange->cluster);
}

/* Leaves exchange->cluster empty, which is nobody's name, where the segment is not a name. */
static void take_cluster(struct exchange *exchange, struct span segment)
{
    char decoded[3 * CLUSTER_NAME_LONGEST + 1];
    struct span name;
    if (percent_decode(segment, decoded, sizeof decoded, &name) && cluster_name_valid(name))
        memcpy(exchange->cluster, name.data, name.size + 1);
}

static bool may_call(const struct exchange *exchange)
{
    const struct identity *identity = &exchange->caller->identity;
    switch (exchange->route->access) {
    case ACCESS_ANYONE:
        return true;
    case ACCESS_ITS_CLUSTER:
        if (identity->role == ROLE_CLUSTER)
            return strcmp(identity_cluster(identity), exchange->cluster) == 0;
        break;
    case ACCESS_OPERATOR:
        break;
    }
    return identity->role == ROLE_OPERATOR;
}

static bool method_fits(const struct route *route, const char *method)
{
    return strcmp(method, route->method) == 0 ||
           (strcmp(method, "HEAD") == 0 && strcmp(route->method, "GET") == 0);
}

static void admit_to_route(struct exchange *exchange, const struct span segments[2])
{
    const struct route *route = exchange->route;
    take_cluster(exchange, segments[0]);
    exchange->id = token_id_parse(segments[1]);
    if (!may_call(exchange)) {
        refuse_caller(exchange, MHD_HTTP_FORBIDDEN,
                      route->access == ACCESS_OPERATOR ? "this path is for operators"
                                                       : "this path is another cluster's");
    } else if (!method_fits(route, exchange->method)) {
        exchange_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "use %s on this path", route->method);
        exchange->reply.header_name = MHD_HTTP_HEADER_ALLOW;
        exchange->reply.header_value = route->method;
    } else if (exchange->cluster[0] == '\0') {
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "no cluster has that name: " CLUSTER_NAME_RULE);
    } else if (segments[1].data && exchange->id == 0) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                        "give the token's ID alone: the six characters before its dot");
    } else {
        exchange->wants_body = route->answer == route_review;
        exchange->is_slow = route->is_slow;
    }
}

static void admit(struct api *api, struct exchange *exchange, bool on_metrics_port)
{
    const struct identity *identity = &exchange->caller->identity;
    struct span segments[2] = {0};
    for (size_t i = 0; i < COUNT_OF(routes) && !exchange->route; i++)
        if ((routes[i].on_metrics_port || !on_metrics_port) &&
            matches(routes[i].pattern, exchange->path, segments))
            exchange->route = &routes[i];
    if (identity->role == ROLE_OPERATOR && identity->expires.micros != 0)
        api->tallies.operator_expires = identity->expires.micros;

    if (identity->role == ROLE_NONE && !(exchange->route && exchange->route->access == ACCESS_ANYONE))
        refuse_caller(exchange, MHD_HTTP_UNAUTHORIZED, exchange->caller->refusal);
    else if (!exchange->route)
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND,
                        on_metrics_port
                            ? "this port has only /metrics, /livez and /readyz"
                            : "no such path; reviews go to /authenticate or /clusters/NAME/authenticate");
    else
        admit_to_route(exchange, segments);
}

static void admit_main(void *api, struct exchange *exchange)
{
    admit(api, exchange, false);
}

static void admit_metrics(void *api, struct exchange *exchange)
{
    admit(api, exchange, true);
}

static void answer(void *api, struct exchange *exchange)
{
    exchange->route->answer(api, exchange);
}

struct service api_service(struct api *api)
{
    return (struct service){admit_main, answer, api};
}

struct service api_metrics_service(struct api *api)
{
    return (struct service){admit_metrics, answer, api};
}
