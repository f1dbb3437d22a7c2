/* Socket addresses, as HOST:PORT. Any thread may call these. */
#pragma once

#include "auth/base/problem.h"

#include <netinet/in.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

/* HOST is an IP address, IPv6 in brackets; or localhost; or empty for every address. No name is looked up. */
MUST_CHECK bool address_parse(const char *text, union address *out, struct problem *problem);
bool address_is_loopback(const union address *address);
struct address_text address_format(const struct sockaddr *address);
struct address_text address_format_host(const struct sockaddr *address);

/* Whether a Host header, with or without its port, is one that no web site can own: localhost, or an IP
 * address. A site can make its own name resolve to loopback, but then that name is in the header. */
bool host_header_is_literal(const char *header);

/* The kernel divides new connections among the sockets that share a port. It lets only sockets of one user
 * share, and only if each of them asks to. */
enum port_sharing {
    PORT_EXCLUSIVE,
    PORT_SHARED,
};

/* Whether another socket keeps address_listen from having this address. */
bool address_in_use(const union address *address, enum port_sharing sharing);

/* A non-blocking listening socket for the caller to close, or -1. A port of 0 becomes the one chosen. */
MUST_CHECK int address_listen(union address *address, enum port_sharing sharing, struct problem *problem);
