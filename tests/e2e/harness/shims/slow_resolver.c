/* Preloaded in place of getaddrinfo. Every name is 127.0.0.1, so no resolver is ever asked. A lookup of a
 * name that starts with "slow." hangs for as long as the file $SLOW_RESOLVER_HOLD exists, up to two minutes.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    POLL_MICROSECONDS = 50000,
    MAX_POLLS = 2400
};

typedef int resolver(const char *, const char *, const struct addrinfo *, struct addrinfo **);

static void hang(void)
{
    const char *hold = getenv("SLOW_RESOLVER_HOLD");
    for (int polls = 0; hold && polls < MAX_POLLS && access(hold, F_OK) == 0; polls++)
        usleep(POLL_MICROSECONDS);
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req, struct addrinfo **pai)
{
    resolver *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (name && strncmp(name, "slow.", strlen("slow.")) == 0)
        hang();
    return real("127.0.0.1", service, req, pai);
}
