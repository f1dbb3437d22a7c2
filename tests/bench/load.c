/* The benchmark's load: reviews over mutual TLS to one loopback port, with every reply checked.
 *
 *   load PORT CERT KEY PATH KIND TOKENS SECONDS CONNECTIONS SERVER RECONNECT
 *
 * KIND is grant, miss or foreign. It sends as many reviews as the server takes.
 * SERVER is "constant" where one reply is expected whatever the token. It prints one line of JSON. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 256,
    FOREIGN_SIZE = 900, /* a usual service-account token */
};

struct connection {
    SSL *tls;
    size_t size;
    unsigned token;
    bool busy;
    char reply[8192];
};

static struct {
    unsigned port, tokens, seconds, connections;
    const char *path, *kind;
    bool constant, reconnect;
} plan;

static SSL_CTX *context;
static int poller;
static struct connection connections[MOST_CONNECTIONS];
static size_t replies;
static char foreign[FOREIGN_SIZE + 1];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool fail(const char *what, const char *detail)
{
    (void)fprintf(stderr, "load: %s: %s\n", what, detail);
    return false;
}

static bool connect_anew(struct connection *connection)
{
    if (connection->tls) {
        (void)SSL_shutdown(connection->tls);
        close(SSL_get_fd(connection->tls));
        SSL_free(connection->tls);
    }
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)plan.port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int socket_fd = socket(AF_INET, SOCK_STREAM, 0);
    connection->tls = SSL_new(context);
    bool connected =
        setsockopt(socket_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
        setsockopt(socket_fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 10},
                   sizeof(struct timeval)) == 0 &&
        connect(socket_fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        SSL_set_fd(connection->tls, socket_fd) && SSL_connect(connection->tls) == 1 &&
        fcntl(socket_fd, F_SETFL, O_NONBLOCK) == 0 &&
        epoll_ctl(poller, EPOLL_CTL_ADD, socket_fd, &(struct epoll_event){EPOLLIN, {.ptr = connection}}) == 0;
    return connected || fail("connect", strerror(errno));
}

/* Tokens are numbered as in the tests' harness. IDs that start with z are never loaded. */
static bool send_review(struct connection *connection)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    connection->token = (unsigned)(state >> 33) % plan.tokens;
    char token[32];
    char body[2048];
    char request[4096];
    (void)snprintf(token, sizeof token, "%06u.s%015u", connection->token, connection->token);
    if (plan.kind[0] == 'm')
        token[0] = 'z';
    int size =
        snprintf(body, sizeof body,
                 "{\"kind\":\"TokenReview\",\"apiVersion\":\"authentication.k8s.io/"
                 "v1\",\"metadata\":{},\"spec\":{\"token\":"
                 "\"%s\",\"audiences\":[\"https://kubernetes.default.svc\"]},\"status\":{\"user\":{}}}\n",
                 plan.kind[0] == 'f' ? foreign : token);
    size = snprintf(
        request, sizeof request,
        "POST %s?timeout=30s HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: kube-apiserver/v1.34.3 "
        "(linux/amd64)\r\n"
        "Content-Length: %d\r\nAccept: application/json, */*\r\nContent-Type: application/json\r\n\r\n%s",
        plan.path, size, body);
    connection->busy = true;
    connection->size = 0;
    return SSL_write(connection->tls, request, size) == size || fail("write", "the connection was lost");
}

static bool reply_is_whole(const struct connection *connection)
{
    const char *body = strstr(connection->reply, "\r\n\r\n");
    const char *length = strstr(connection->reply, "Content-Length: ");
    if (body && !length)
        return strstr(body, "\r\n0\r\n\r\n") != NULL;
    return body && strlen(body + 4) >= strtoul(length + strlen("Content-Length: "), NULL, 10);
}

static bool reply_is_right(const struct connection *connection)
{
    char user[64];
    (void)snprintf(user, sizeof user, "\"username\":\"system:bootstrap:%06u\"",
                   plan.constant ? 0 : connection->token);
    const char *reply = connection->reply;
    if (strncmp(reply, "HTTP/1.1 20", strlen("HTTP/1.1 20")) != 0)
        return false;
    if (plan.constant || plan.kind[0] == 'g')
        return strstr(reply, "\"authenticated\":true") && strstr(reply, user);
    return strstr(reply, "\"authenticated\":false}") &&
           strstr(reply, plan.kind[0] == 'm' ? "not-found" : "not-bootstrap-token");
}

static bool receive(struct connection *connection)
{
    do {
        int got = SSL_read(connection->tls, connection->reply + connection->size,
                           (int)(sizeof connection->reply - 1 - connection->size));
        if (got <= 0)
            return SSL_get_error(connection->tls, got) == SSL_ERROR_WANT_READ ||
                   fail("read", "the connection was lost");
        connection->size += (size_t)got;
        connection->reply[connection->size] = '\0';
    } while (!reply_is_whole(connection));
    replies++;
    connection->busy = false;
    return (reply_is_right(connection) || fail("wrong reply", connection->reply)) &&
           (!plan.reconnect || connect_anew(connection));
}

static bool drive(void)
{
    double start = now();
    while (now() < start + plan.seconds) {
        for (unsigned i = 0; i < plan.connections; i++) {
            if (connections[i].busy)
                continue;
            if (!send_review(&connections[i]))
                return false;
        }
        struct epoll_event events[MOST_CONNECTIONS];
        int count = epoll_wait(poller, events, MOST_CONNECTIONS, 100);
        for (int i = 0; i < count; i++)
            if (!receive(events[i].data.ptr))
                return false;
    }
    return replies > 0 || fail("no reply", "in the whole run");
}

static bool set_up(char **words)
{
    unsigned *numbers[] = {[1] = &plan.port, [6] = &plan.tokens, &plan.seconds, &plan.connections};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (numbers[i])
            *numbers[i] = (unsigned)strtoul(words[i], NULL, 10);
    plan.path = words[4];
    plan.kind = words[5];
    plan.constant = strcmp(words[9], "constant") == 0;
    plan.reconnect = strcmp(words[10], "1") == 0;
    for (size_t i = 0; i < FOREIGN_SIZE; i++)
        foreign[i] = "eyJhbGciOiJSUzI1NiJ9_x-"[i % 23];
    foreign[80] = foreign[560] = '.';
    context = SSL_CTX_new(TLS_client_method());
    poller = epoll_create1(0);
    SSL_CTX_set_read_ahead(context, 1);
    /* As kube-apiserver does, it sends a key for X25519 and offers the other groups too, so a server that
     * insists on another pays for that here as well. A host's own configuration may prefer a much slower one.
     */
    bool ready = plan.tokens > 0 && plan.connections <= MOST_CONNECTIONS &&
                 SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") &&
                 SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384:P-521") &&
                 SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                 SSL_CTX_use_certificate_chain_file(context, words[2]) == 1 &&
                 SSL_CTX_use_PrivateKey_file(context, words[3], SSL_FILETYPE_PEM) == 1;
    for (unsigned i = 0; i < plan.connections && ready; i++)
        ready = connect_anew(&connections[i]);
    return ready || fail("set-up", "check the arguments");
}

int main(int count, char **words)
{
    if (count != 11 || !set_up(words) || !drive())
        return 1;
    SSL *tls = connections[0].tls;
    printf("{\"replies\":%zu,\"tls\":\"%s, %s, %s\"}\n", replies, SSL_get_version(tls),
           OBJ_nid2sn((int)SSL_get_negotiated_group(tls)), SSL_get_cipher_name(tls));
    return 0;
}
