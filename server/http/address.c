#include "server/http/address.h"

#include "cache/kube/url.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool address_from_host(struct span host, uint16_t port, union address *out)
{
    struct span bare = host_without_brackets(host);
    char text[INET6_ADDRSTRLEN] = "";
    if (bare.size >= sizeof text)
        return false;
    memcpy(text, bare.data, bare.size);

    bool had_brackets = bare.size != host.size;
    if (had_brackets) {
        *out = (union address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
        return inet_pton(AF_INET6, text, &out->v6.sin6_addr) == 1;
    }
    *out = (union address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (host.size == 0) {
        out->v4.sin_addr.s_addr = htonl(INADDR_ANY);
        return true;
    }
    if (span_is(host, "localhost")) {
        out->v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return true;
    }
    return inet_pton(AF_INET, text, &out->v4.sin_addr) == 1;
}

bool address_parse(const char *text, union address *out, struct problem *problem)
{
    uint64_t port;
    const char *colon = strrchr(text, ':');
    if (!colon)
        goto malformed;
    if (!span_to_number(span_of(colon + 1), UINT16_MAX, &port))
        goto malformed;
    if (!address_from_host((struct span){text, (size_t)(colon - text)}, (uint16_t)port, out))
        goto malformed;
    return true;

malformed:
    return problem_set(problem, "expected HOST:PORT, such as 127.0.0.1:8080, 0.0.0.0:8443 or [::1]:8080");
}

static struct host_text address_host(const union address *address)
{
    char text[INET6_ADDRSTRLEN] = "";
    if (address->any.sa_family == AF_INET6)
        (void)inet_ntop(AF_INET6, &address->v6.sin6_addr, text, sizeof text);
    else
        (void)inet_ntop(AF_INET, &address->v4.sin_addr, text, sizeof text);
    return host_with_brackets(span_of(text));
}

static uint16_t address_port(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return ntohs(address->v6.sin6_port);
    return ntohs(address->v4.sin_port);
}

static socklen_t address_size(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return sizeof(struct sockaddr_in6);
    return sizeof(struct sockaddr_in);
}

bool address_is_loopback(const union address *address)
{
    return host_is_loopback(span_of(address_host(address).text));
}

struct address_text address_format(const struct sockaddr *address)
{
    union address copy = {0};
    memcpy(&copy, address, address_size(address));
    struct address_text out;
    (void)snprintf(out.text, sizeof out.text, "%.*s:%hu", INET6_ADDRSTRLEN + 1, address_host(&copy).text,
                   address_port(&copy));
    return out;
}

struct address_text address_format_host(const struct sockaddr *address)
{
    struct address_text out = address_format(address);
    char *colon = strrchr(out.text, ':');
    if (colon)
        *colon = '\0';
    return out;
}

bool host_header_is_literal(const char *header)
{
    struct span host = span_trim(span_of(header));
    const char *colon = memrchr(host.data, ':', host.size);
    if (colon && !strchr(colon, ']'))
        host.size = (size_t)(colon - host.data);
    if (host.size == strlen("localhost") && strncasecmp(host.data, "localhost", host.size) == 0)
        return true;
    union address unused;
    return address_from_host(host, 0, &unused);
}

/* Sets errno on failure. */
static bool socket_bind(int socket, const union address *address, enum port_sharing sharing)
{
    static const int on = 1;
    if (setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0)
        return false;
    if (sharing == PORT_SHARED) {
        if (setsockopt(socket, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on) != 0)
            return false;
    }
    return bind(socket, &address->any, address_size(&address->any)) == 0;
}

/* The probe never listens, so it takes no connection. Any other fault is left for address_listen to report.
 */
bool address_in_use(const union address *address, enum port_sharing sharing)
{
    int probe = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool bound = socket_bind(probe, address, sharing);
    bool in_use = !bound && errno == EADDRINUSE;
    close(probe);
    return in_use;
}

int address_listen(union address *address, enum port_sharing sharing, struct problem *problem)
{
    static const int on = 1;
    socklen_t size = address_size(&address->any);
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        goto fail;
    /* Connections inherit TCP_NODELAY, without which a handshake can wait on a delayed ACK. */
    if (setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)
        goto fail;
    if (!socket_bind(listener, address, sharing))
        goto fail;
    if (listen(listener, SOMAXCONN) != 0)
        goto fail;
    if (getsockname(listener, &address->any, &size) != 0)
        goto fail;
    return listener;

fail:
    /* errno is read first, before anything else can change it. */
    problem_set(problem, "%m");
    problem_set(problem, "can't listen on %s: %s", address_format(&address->any).text, problem->text);
    if (listener >= 0)
        close(listener);
    return -1;
}
