/* The real route, through a listener on loopback. */
#include "cache/sources/sources.h"
#include "server/api/api.h"
#include "server/log/log.h"
#include "server/policy_setting.h"
#include "support/heap.h"
#include "support/rig.h"
#include "support/sample.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static struct api api;

static void open_port(void)
{
    struct problem problem;
    struct port_options options = {.service = api_service(&api), .limits = {8, 8, 8}, .threads = 1};
    EXPECT(address_parse("127.0.0.1:0", &options.address, &problem));
    EXPECT_THAT(listener_start(&api.listener, &options, &problem), "%s", problem.text);
}

static void start(void)
{
    struct problem problem;
    const char *tokens =
        text_of("%s%s%s", SAMPLE_JSON(.groups = SAMPLE_GROUP), SAMPLE_JSON(.id = "broken", .created = "x"),
                SAMPLE_JSON(.id = "barred", .expiration = ABSENT));
    rig_start();
    api.fleet = &fleet;
    EXPECT(freopen(scratch_path("decisions"), "w", stdout) && log_start(&problem));
    EXPECT(source_add_tokens(&fleet, "east", scratch_write("tokens", tokens), &problem));
    EXPECT(setting_follow(&api.policy, &policy_setting_type,
                          scratch_write("policy", "rules: [{clusters: [east], requireExpiration: true}]"),
                          NULL, &fleet.followers, &problem));
}

static void stop(void)
{
    rig_stop();
    log_stop();
    setting_destroy(&api.policy);
}

/* The whole reply, which is empty where the server hung up. */
static const char *post(const char *cluster, const char *body)
{
    const char *request =
        text_of("POST /clusters/%s/authenticate HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
                "Content-Length: %zu\r\n\r\n%s",
                cluster, strlen(body), body);
    const union address *address = &api.listener.port.options.address;
    int client = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT(client >= 0 && connect(client, &address->any, sizeof address->v4) == 0);
    EXPECT(setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 20},
                      sizeof(struct timeval)) == 0);
    (void)send(client, request, strlen(request), MSG_NOSIGNAL);
    char reply[2 * KIB];
    size_t size = 0;
    for (;;) {
        /* From libuv 1.45 a loop has an io_uring, whose closing interrupts the thread that made it. */
        ssize_t received = TEMP_FAILURE_RETRY(recv(client, reply + size, sizeof reply - size, 0));
        if (received <= 0)
            break;
        size += (size_t)received;
    }
    close(client);
    return text_of("%.*s", (int)size, reply);
}

static const struct example {
    const char *cluster;
    const char *token;
    const char *head;
    const char *body;
} examples[] = {
    {"east", SAMPLE_TOKEN, "Reason: ok\r", "\"groups\":[\"system:bootstrappers\",\"" SAMPLE_GROUP "\"]}}}\n"},
    {"east", "\\u0061bcdef." SAMPLE_SECRET, "Reason: ok\r", "\"username\":\"system:bootstrap:abcdef\""},
    {"east", SAMPLE_ID ".aaaaaaaaaaaaaaaa", "Reason: wrong-secret\r", "{\"authenticated\":false}}\n"},
    {"east", "absent." SAMPLE_SECRET, "Reason: not-found\r", "{\"authenticated\":false}}\n"},
    {"east", "barred." SAMPLE_SECRET, "Reason: policy-no-expiration\r", "{\"authenticated\":false}}\n"},
    {"east", "broken." SAMPLE_SECRET, "Reason: internal\r", "false,\"error\":\"bootgate can't judge"},
    {"east", "\"", "HTTP/1.1 400", "\"reason\":\"BadRequest\""},
    {"west", SAMPLE_TOKEN, "HTTP/1.1 404", "\"reason\":\"NotFound\""},
};

static bool is_as_in(const char *reply, const struct example *example)
{
    return strstr(reply, example->head) && strstr(reply, example->body);
}

/* What kube-apiserver takes as an error, and does not cache. */
static bool is_error(const char *reply)
{
    return reply[0] == '\0' || strncmp(reply, "HTTP/1.1 503", 12) == 0 ||
           (strstr(reply, "Reason: internal\r") &&
            strstr(reply, "\"authenticated\":false,\"error\":\"bootgate"));
}

static const struct example *example;

static void review_short_of_memory(void)
{
    open_port();
    faults_begin();
    const char *reply = post(example->cluster, sample_review(example->token));
    bool failed = faults_end();
    EXPECT_THAT(is_as_in(reply, example) || (failed && is_error(reply)), "%s gave %s", example->token, reply);
    EXPECT(is_as_in(post(example->cluster, sample_review(example->token)), example));
    listener_stop(&api.listener);
}

TEST(short_of_memory_a_review_gets_its_right_answer_or_an_error)
{
    start();
    for (example = examples; example < examples + COUNT_OF(examples); example++)
        fail_each_allocation("review", HEAP_OWN | HEAP_OPENSSL, review_short_of_memory);
    stop();
}

TEST(no_block_is_freed_with_a_reviewed_token_in_it)
{
    start();
    open_port();
    heap_watch_for(SAMPLE_SECRET);
    for (example = examples; example < examples + COUNT_OF(examples); example++)
        EXPECT(is_as_in(post(example->cluster, sample_review(example->token)), example));
    listener_stop(&api.listener);
    EXPECT_EQUAL(heap_unwiped_blocks(), 0);
    stop();
}
