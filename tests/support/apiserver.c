#include "support/apiserver.h"

#include "cache/clock.h"
#include "support/suite.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct apiserver apiserver;
static int listener = -1;
static int connection = -1;

static const char *bind_loopback(const char *scheme, int *out)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    *out = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    EXPECT(*out >= 0 && setsockopt(*out, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
           bind(*out, (struct sockaddr *)&address, size) == 0 &&
           getsockname(*out, (struct sockaddr *)&address, &size) == 0);
    return text_of("%s://127.0.0.1:%u", scheme, ntohs(address.sin_port));
}

const char *apiserver_url(void)
{
    static const char *url;
    if (!url) {
        url = bind_loopback("http", &listener);
        EXPECT(listen(listener, 16) == 0);
    }
    return url;
}

const char *dead_url(void)
{
    static const char *url;
    static int held;
    if (!url)
        url = bind_loopback("https", &held);
    return url;
}

/* The client may have gone, which is its own affair. */
static void say(const char *text)
{
    (void)send(connection, text, strlen(text), MSG_NOSIGNAL);
}

static void answer(const char *request)
{
    bool continues = strstr(request, "continue=");
    bool is_watch = strstr(request, "watch=true");
    int refusal = apiserver.refusal;
    if (!refusal && !is_watch)
        refusal = apiserver.list_refusal;
    if (refusal) {
        say(text_of("HTTP/1.1 %d No\r\nContent-Length: 0\r\n\r\n", refusal));
    } else if (is_watch) {
        const char *seconds = strstr(request, "timeoutSeconds=");
        EXPECT(seconds);
        apiserver.watch_due =
            clock_monotonic() + strtol(seconds + strlen("timeoutSeconds="), NULL, 10) * SECOND;
        apiserver.watches++;
        apiserver.watching = true;
        say("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
        if (apiserver.replay)
            apiserver_send(apiserver.replay);
    } else if (strstr(request, "bootgate_probe")) {
        apiserver.probes++;
        const char *reply = text_of("{\"apiVersion\":\"v1\",\"kind\":\"SecretList\",\"metadata\":{"
                                    "\"resourceVersion\":\"%u\"},\"items\":[]}",
                                    100 + apiserver.probes);
        say(text_of("HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s", strlen(reply), reply));
    } else {
        apiserver.lists += !continues;
        const char *page = apiserver.pages[continues];
        say(text_of("HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s", strlen(page), page));
    }
}

/* The next connection that is not for a fetch, or -1. A fetch is answered here, and its connection closed. */
static int accept_newcomer(void)
{
    static int waiting = -1;
    if (waiting < 0 && listener >= 0)
        waiting = accept(listener, NULL, NULL);
    char request[4096] = "";
    if (apiserver.fetched && recv(waiting, request, sizeof request - 1, MSG_DONTWAIT | MSG_PEEK) < 0)
        return -1;
    int newcomer = waiting;
    waiting = -1;
    if (!apiserver.fetched || strstr(request, "labelSelector"))
        return newcomer;
    if (recv(newcomer, request, sizeof request, MSG_DONTWAIT) > 0)
        apiserver.fetches++;
    const char *reply = text_of("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s",
                                strlen(apiserver.fetched), apiserver.fetched);
    (void)send(newcomer, reply, strlen(reply), MSG_NOSIGNAL);
    close(newcomer);
    return -1;
}

void apiserver_serve(void)
{
    int newcomer = accept_newcomer();
    if (newcomer >= 0) {
        apiserver_hang_up();
        connection = newcomer;
    }
    if (connection < 0 || apiserver.stalled)
        return;
    ssize_t size = recv(connection, apiserver.last_request, sizeof apiserver.last_request - 1, MSG_DONTWAIT);
    if (size == 0)
        apiserver_hang_up();
    if (size > 0) {
        apiserver.last_request[size] = '\0';
        answer(apiserver.last_request);
    }
}

void apiserver_send(const char *events)
{
    EXPECT(apiserver.watching);
    say(text_of("%zx\r\n%s\r\n", strlen(events), events));
}

void apiserver_end_watch(void)
{
    apiserver_send("");
    apiserver.watching = false;
}

void apiserver_hang_up(void)
{
    if (connection >= 0)
        close(connection);
    connection = -1;
    apiserver.watching = false;
}

const char *page_of(const char *items, const char *next)
{
    return text_of("{\"apiVersion\":\"v1\",\"kind\":\"SecretList\","
                   "\"metadata\":{\"resourceVersion\":\"5\",\"continue\":\"%s\"},\"items\":[%s]}",
                   next, items);
}

const char *event_of(const char *type, const char *object)
{
    return text_of("{\"type\":\"%s\",\"object\":%s}\n", type, object);
}

const char *kubeconfig_for(const char *server, const char *token)
{
    return text_of("{\"current-context\":\"c\",\"contexts\":[{\"name\":\"c\",\"context\":{\"cluster\":\"k\","
                   "\"user\":\"u\"}}],"
                   "\"clusters\":[{\"name\":\"k\",\"cluster\":{\"server\":\"%s\"}}],"
                   "\"users\":[{\"name\":\"u\",\"user\":{\"token\":\"%s\"}}]}",
                   server, token);
}
