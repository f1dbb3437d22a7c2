#include "server/cli/init/hosts.h"

#include "auth/base/dns.h"
#include "auth/base/printable.h"
#include "cache/kube/url.h"

#include <arpa/inet.h>
#include <string.h>

static bool is_dns_name(struct span text)
{
    struct splitter labels = span_split(text, '.');
    struct span label = SPAN("");
    while (splitter_next(&labels, &label)) {
        if (!dns_label_valid(label))
            return false;
    }
    /* Text whose last label is all digits is a mistyped address. This also refuses the empty text. */
    return !span_all(label, is_digit);
}

/* Returns false if the host is not an IP address. */
static bool make_address_canonical(struct host *host)
{
    struct in6_addr bytes;
    int family = host_is_ipv6(host) ? AF_INET6 : AF_INET;
    if (inet_pton(family, host->text, &bytes) != 1)
        return false;
    return inet_ntop(family, &bytes, host->text, sizeof host->text) != NULL;
}

static bool read_canonical_host(struct span text, struct host *out)
{
    *out = (struct host){0};
    if (text.size > HOST_LONGEST)
        return false;
    if (span_contains(text, '\0'))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte >= 'A' && byte <= 'Z')
            byte = (char)(byte - 'A' + 'a');
        out->text[i] = byte;
    }
    out->is_address = make_address_canonical(out);
    if (out->is_address)
        return true;
    return is_dns_name(span_of(out->text));
}

bool host_parse(struct span text, struct host *out, struct problem *problem)
{
    if (!read_canonical_host(host_without_brackets(text), out))
        return problem_set(
            problem, "\"%s\" is not a host name or IP address; give one with no scheme, port or wildcard",
            excerpt_of(text).text);
    if (strcmp(out->text, "0.0.0.0") == 0 || strcmp(out->text, "::") == 0)
        return problem_set(problem, "nobody can call %s; give the name or address that API servers will use",
                           out->text);
    return true;
}

bool host_is_ipv6(const struct host *host)
{
    return strchr(host->text, ':') != NULL;
}

bool hosts_contain(const struct hosts *hosts, const struct host *host)
{
    for (size_t i = 0; i < hosts->count; i++)
        if (strcmp(hosts->items[i].text, host->text) == 0)
            return true;
    return false;
}

bool hosts_add(struct hosts *hosts, struct span text, struct problem *problem)
{
    struct host host;
    if (!host_parse(text, &host, problem))
        return false;
    if (hosts_contain(hosts, &host))
        return true;
    if (hosts->count == HOSTS_MOST)
        return problem_too_large(problem, "a certificate may name %d hosts, loopback included", HOSTS_MOST);
    hosts->items[hosts->count++] = host;
    return true;
}
