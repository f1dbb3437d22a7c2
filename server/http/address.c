#include "server/http/address.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool parse_host(struct span host, uint16_t port, union address *out)
{
    bool is_v6 = span_take_prefix(&host, "[");
    char text[INET6_ADDRSTRLEN] = "";
    if ((is_v6 && !span_take_suffix(&host, "]")) || host.size >= sizeof text)
        return false;
    memcpy(text, host.data, host.size);
    if (is_v6) {
        *out = (union address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
        return inet_pton(AF_INET6, text, &out->v6.sin6_addr) == 1;
    }
    *out = (union address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    return host.size == 0 ||
           inet_pton(AF_INET, span_is(host, "localhost") ? "127.0.0.1" : text, &out->v4.sin_addr) == 1;
}

bool address_parse(const char *text, union address *out, struct problem *problem)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;
    return (colon && span_to_number(span_of(colon + 1), UINT16_MAX, &port) &&
            parse_host((struct span){text, (size_t)(colon - text)}, (uint16_t)port, out)) ||
           problem_set(problem, "expected HOST:PORT, such as 127.0.0.1:8080, 0.0.0.0:8443 or [::1]:8080");
}

bool address_is_loopback(const union address *address)
{
    return address->any.sa_family == AF_INET6 ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
                                              : ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

struct address_text address_format(const struct sockaddr *address)
{
    union address copy;
    bool is_v6 = address->sa_family == AF_INET6;
    memcpy(&copy, address, is_v6 ? sizeof copy.v6 : sizeof copy.v4);
    char host[INET6_ADDRSTRLEN] = "";
    (void)inet_ntop(address->sa_family, is_v6 ? (const void *)&copy.v6.sin6_addr : &copy.v4.sin_addr, host,
                    sizeof host);
    struct address_text out;
    (void)snprintf(out.text, sizeof out.text, is_v6 ? "[%s]:%hu" : "%s:%hu", host,
                   ntohs(is_v6 ? copy.v6.sin6_port : copy.v4.sin_port));
    return out;
}

int address_listen(union address *address, struct problem *problem)
{
    static const int on = 1;
    socklen_t size = address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Connections inherit TCP_NODELAY, without which a handshake can wait on a delayed ACK. */
    if (listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        bind(listener, &address->any, size) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, &address->any, &size) == 0)
        return listener;
    problem_set(problem, "%m");
    problem_set(problem, "can't listen on %s: %s", address_format(&address->any).text, problem->text);
    if (listener >= 0)
        close(listener);
    return -1;
}
