#include "cache/kube/proxy.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IPV6_BITS 128
#define IPV4_MAPPED_PREFIX_BITS 96

/* The server, as NO_PROXY's entries are matched to it. */
struct destination {
    struct span host; /* with no brackets */
    struct span port;
    bool is_address;
    struct in6_addr address;
};

/* An IPv4 address is given in its IPv6 form, since Go holds the two forms equal. */
static bool parse_ip_address(struct span text, struct in6_addr *out)
{
    char mapped[sizeof "::ffff:" + INET6_ADDRSTRLEN];
    if (text.size >= INET6_ADDRSTRLEN)
        return false;
    if (span_contains(text, ':')) {
        (void)snprintf(mapped, sizeof mapped, "%.*s", (int)text.size, text.data);
        return inet_pton(AF_INET6, mapped, out) == 1;
    }
    if (!span_contains(text, '.'))
        return false;
    (void)snprintf(mapped, sizeof mapped, "::ffff:%.*s", (int)text.size, text.data);
    return inet_pton(AF_INET6, mapped, out) == 1;
}

static bool address_bit(const struct in6_addr *address, size_t index)
{
    return address->s6_addr[index / 8] & (0x80U >> (index % 8));
}

/* cidr is ADDRESS/BITS. An IPv6 network such as ::/0 holds no IPv4 address. */
static bool network_contains(struct span cidr, const struct in6_addr *address)
{
    struct splitter parts = span_split(cidr, '/');
    struct span first;
    struct in6_addr network;
    if (!splitter_next(&parts, &first))
        return false;
    if (!parse_ip_address(first, &network))
        return false;
    uint64_t implied_bits = 0;
    if (!span_contains(first, ':'))
        implied_bits = IPV4_MAPPED_PREFIX_BITS;
    uint64_t bits;
    if (!span_to_number(parts.rest, IPV6_BITS - implied_bits, &bits))
        return false;
    bits += implied_bits;
    if (IN6_IS_ADDR_V4MAPPED(address) && bits < IPV4_MAPPED_PREFIX_BITS)
        return false;
    for (size_t i = 0; i < bits; i++) {
        if (address_bit(&network, i) != address_bit(address, i))
            return false;
    }
    return true;
}

/* Removes the port from HOST:PORT or [ADDRESS]:PORT and returns it. Any other entry is left whole. */
static struct span take_entry_port(struct span *entry)
{
    const char *colon = memrchr(entry->data, ':', entry->size);
    if (!colon)
        return SPAN("");
    struct span host = {entry->data, (size_t)(colon - entry->data)};
    struct span port = {colon + 1, entry->size - host.size - 1};
    struct span bare = host_without_brackets(host);
    if (bare.size == host.size && span_contains(host, ':'))
        return SPAN("");
    *entry = bare;
    return port;
}

/* "a.test" matches itself and its subdomains. ".a.test" and "*.a.test" match only the subdomains. */
static bool domain_contains(struct span domain, struct span host)
{
    bool subdomains_only = span_take_prefix(&domain, "*.");
    if (!subdomains_only)
        subdomains_only = span_take_prefix(&domain, ".");
    if (host.size < domain.size)
        return false;
    size_t start = host.size - domain.size;
    if (strncasecmp(host.data + start, domain.data, domain.size) != 0)
        return false;
    if (start == 0)
        return !subdomains_only;
    return host.data[start - 1] == '.';
}

static bool no_proxy_entry_matches(struct span entry, const struct destination *server)
{
    if (span_is(entry, "*"))
        return true;
    if (span_contains(entry, '/'))
        return server->is_address && network_contains(entry, &server->address);
    struct span port = take_entry_port(&entry);
    if (entry.size == 0)
        return false;
    if (port.size > 0 && !span_equal(port, server->port))
        return false;
    if (!server->is_address)
        return domain_contains(entry, server->host);
    struct in6_addr address;
    if (!parse_ip_address(entry, &address))
        return false;
    return IN6_ARE_ADDR_EQUAL(&address, &server->address);
}

static struct span proxy_variable(const char *upper_case, const char *lower_case)
{
    struct span value = span_of(getenv(upper_case));
    if (value.size > 0)
        return value;
    return span_of(getenv(lower_case));
}

static bool server_bypasses_proxy(const struct url *url)
{
    struct destination server = {.host = host_without_brackets(span_of(url->host)),
                                 .port = span_of(url->port)};
    server.is_address = parse_ip_address(server.host, &server.address);
    if (host_is_loopback(server.host))
        return true;
    /* This adds loopback in the form ::ffff:127.0.0.1. */
    if (no_proxy_entry_matches(SPAN("127.0.0.0/8"), &server))
        return true;
    struct splitter entries = span_split(proxy_variable("NO_PROXY", "no_proxy"), ',');
    for (struct span entry; splitter_next(&entries, &entry);) {
        if (no_proxy_entry_matches(span_trim(entry), &server))
            return true;
    }
    return false;
}

/* Left to itself, libcurl would give an HTTP proxy port 1080, and resolve names here and not at a SOCKS
 * proxy. The message never repeats the URL, which may hold a password. */
static bool append_proxy_for_libcurl(const struct buffer *text, const char *source, struct buffer *out,
                                     struct problem *problem)
{
    static const struct {
        const char *scheme;
        const char *libcurl_scheme;
        const char *default_port;
    } kinds[] = {
        {"http", "http", "80"},
        {"https", "https", "443"},
        {"socks5", "socks5h", "1080"},
        {"socks5h", "socks5h", "1080"},
    };
    struct url url;
    bool well_formed = url_split(text, CURLU_NON_SUPPORT_SCHEME, &url);
    for (size_t i = 0; well_formed && i < COUNT_OF(kinds); i++) {
        if (strcmp(url.scheme, kinds[i].scheme) != 0)
            continue;
        buffer_printf(out, "%s://", kinds[i].libcurl_scheme);
        if (url.user)
            buffer_printf(out, "%s:%s@", url.user, url.password ? url.password : "");
        buffer_printf(out, "%s:%s", url.host, url.port ? url.port : kinds[i].default_port);
    }
    url_free(&url);
    if (!buffer_ok(text) || !buffer_ok(out))
        return problem_no_memory(problem);
    if (out->size == 0)
        return problem_set(problem, "%s must be an http://, https:// or socks5:// URL", source);
    return true;
}

bool proxy_choose(const struct buffer *proxy_url, const struct url *server, struct buffer *out,
                  struct problem *problem)
{
    if (proxy_url->size > 0)
        return append_proxy_for_libcurl(proxy_url, "proxy-url", out, problem);

    /* HTTP_PROXY never applies, because an http:// server is always on loopback. */
    struct span variable = proxy_variable("HTTPS_PROXY", "https_proxy");
    if (variable.size == 0 || server_bypasses_proxy(server))
        return true;
    struct buffer text = buffer_with_limit(out->limit);
    if (!strstr(variable.data, "://"))
        buffer_append_text(&text, "http://");
    buffer_append_span(&text, variable);
    bool ok = append_proxy_for_libcurl(&text, "the variable HTTPS_PROXY", out, problem);
    buffer_free(&text);
    return ok;
}
