#include "server/cli/init/hosts.h"

#include "auth/base/printable.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    LABEL_LONGEST = 63
};

static bool is_label_character(char byte)
{
    return is_lower_or_digit(byte) || byte == '-';
}

/* A last label of digits is a mistyped address, and no name. */
static bool is_dns_name(struct span text)
{
    struct splitter labels = span_split(text, '.');
    struct span label = SPAN("");
    while (splitter_next(&labels, &label))
        if (label.size == 0 || label.size > LABEL_LONGEST || !span_all(label, is_label_character) ||
            label.data[0] == '-' || label.data[label.size - 1] == '-')
            return false;
    return !span_all(label, is_digit);
}

static bool make_address_canonical(struct host *host)
{
    struct in6_addr bytes;
    int family = host_is_ipv6(host) ? AF_INET6 : AF_INET;
    return inet_pton(family, host->text, &bytes) == 1 &&
           inet_ntop(family, &bytes, host->text, sizeof host->text);
}

bool host_parse(struct span text, struct host *out, struct problem *problem)
{
    struct span bare = text;
    if (!span_take_prefix(&bare, "[") || !span_take_suffix(&bare, "]"))
        bare = text;
    *out = (struct host){0};
    for (size_t i = 0; bare.size <= HOST_LONGEST && i < bare.size; i++)
        out->text[i] =
            (char)(bare.data[i] >= 'A' && bare.data[i] <= 'Z' ? bare.data[i] - 'A' + 'a' : bare.data[i]);
    out->is_address = make_address_canonical(out);
    if (span_contains(bare, '\0') || (!out->is_address && !is_dns_name(span_of(out->text))))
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
