/* The names and addresses by which callers reach bootgate. */
#pragma once

#include "auth/base/problem.h"

enum {
    HOST_LONGEST = 253,
    HOSTS_MOST = 100,
};

/* The text is canonical and holds only [a-z0-9.:-], so it is safe in a URL, in YAML and in a shell. */
struct host {
    char text[HOST_LONGEST + 1];
    bool is_address;
};

struct hosts {
    struct host items[HOSTS_MOST];
    size_t count;
};

MUST_CHECK bool host_parse(struct span text, struct host *out, struct problem *problem);
bool host_is_ipv6(const struct host *host);

bool hosts_contain(const struct hosts *hosts, const struct host *host);

/* A host that is already in the list is ignored. */
MUST_CHECK bool hosts_add(struct hosts *hosts, struct span text, struct problem *problem);
