#include "cache/node_read.h"

#include "cache/sources/sources.h"
#include "cache/sources/watched_cluster.h"
#include "support/apiserver.h"
#include "support/heap.h"
#include "support/node_replies.h"
#include "support/rig.h"
#include "support/sample.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <netinet/in.h>
#include <unistd.h>

#define READY_NODE NODE_JSON("w1", "", CONDITION_JSON("Ready", "True"))

/* Unlike support/apiserver.h, this server takes many connections at once. It answers for Nodes alone. */
static struct {
    int listener;
    int connections[256];
    size_t connection_count;
    const char *url;
    const char *reply; /* NULL leaves requests unanswered */
    unsigned requests;
    char last_request[1024];
    uv_check_t turn;
} server;

static struct watched_cluster east;
static unsigned wakes;
static struct problem cause;

static void serve_nodes(uv_check_t *turn)
{
    (void)turn;
    int newcomer = accept(server.listener, NULL, NULL);
    if (newcomer >= 0) {
        EXPECT(server.connection_count < COUNT_OF(server.connections));
        server.connections[server.connection_count++] = newcomer;
    }
    for (size_t i = 0; i < server.connection_count; i++) {
        char request[sizeof server.last_request] = "";
        (void)recv(server.connections[i], request, sizeof request - 1, MSG_DONTWAIT);
        if (!strstr(request, "/nodes/"))
            continue;
        server.requests++;
        memcpy(server.last_request, request, sizeof request);
        if (server.reply)
            (void)send(server.connections[i], server.reply, strlen(server.reply),
                       MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

static void reply_with(int status, const char *body)
{
    server.reply = text_of("HTTP/1.1 %d X\r\nContent-Length: %zu\r\n\r\n%s", status, strlen(body), body);
}

static void connect_cluster(struct watched_cluster *watched, const char *path, const char *token)
{
    struct endpoint *endpoint = endpoint_create();
    buffer_printf(&endpoint->server, "%s%s", server.url, path);
    buffer_append_text(&endpoint->token, token);
    EXPECT(endpoint_check(endpoint, &cause));
    EXPECT(watched_cluster_connect(watched, endpoint, &cause));
}

static void begin_without_endpoint(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    memset(&server, 0, sizeof server);
    server.listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    EXPECT(setsockopt(server.listener, SOL_SOCKET, SO_SNDBUF, &(int){(int)MIB}, sizeof(int)) == 0);
    EXPECT(bind(server.listener, (struct sockaddr *)&address, size) == 0);
    EXPECT(getsockname(server.listener, (struct sockaddr *)&address, &size) == 0);
    EXPECT(listen(server.listener, 64) == 0);
    server.url = text_of("http://127.0.0.1:%u", ntohs(address.sin_port));
    reply_with(200, READY_NODE);
    wakes = 0;
    rig_start();
    uv_check_init(fleet.timer.loop, &server.turn);
    uv_check_start(&server.turn, serve_nodes);
    watched_cluster_init(&east, &fleet, "east", SOURCE_FLAG, "--kubeconfig");
    watched_cluster_reserve(&east);
}

static void begin(void)
{
    begin_without_endpoint();
    connect_cluster(&east, "/prefix", "first");
    rig_settle();
}

static void end(void)
{
    watched_cluster_remove(&east);
    uv_close((uv_handle_t *)&server.turn, NULL);
    rig_stop();
    close(server.listener);
    for (size_t i = 0; i < server.connection_count; i++)
        close(server.connections[i]);
}

static void count_wake(void *counter)
{
    (*(unsigned *)counter)++;
}

static struct node_read *start_read(struct cluster *cluster, const char *name)
{
    return node_read_start(&fleet.node_reads, cluster, span_of(name), 1, count_wake, &wakes);
}

static enum node_outcome take_outcome(struct node_read *read)
{
    struct node node;
    EXPECT(node_read_result(read, &node, &cause));
    node_read_release(read);
    return node.outcome;
}

static enum node_outcome outcome_of(struct cluster *cluster, const char *name)
{
    unsigned wakes_before = wakes;
    struct node_read *read = start_read(cluster, name);
    rig_settle();
    EXPECT_EQUAL(wakes, wakes_before + 1);
    return take_outcome(read);
}

static void expect_unreadable(struct node_read *read, const char *why)
{
    EXPECT_EQUAL(take_outcome(read), NODE_UNREADABLE);
    EXPECT_MENTION(cause.text, why);
}

static void start_reads(struct node_read **reads, size_t count)
{
    for (size_t i = 0; i < count; i++)
        reads[i] = start_read(east.cluster, "w1");
}

static void release_reads(struct node_read **reads, size_t count)
{
    for (size_t i = 0; i < count; i++)
        node_read_release(reads[i]);
}

TEST(a_read_is_one_consistent_get_with_the_newest_credentials_and_leaves_nothing_behind)
{
    begin();
    EXPECT_EQUAL(outcome_of(east.cluster, "w1"), NODE_FOUND);
    EXPECT_MENTION(server.last_request, "GET /prefix/api/v1/nodes/w1 HTTP");
    reply_with(404, NODE_ABSENT_JSON("w2"));
    EXPECT_EQUAL(outcome_of(east.cluster, "w2"), NODE_NOT_FOUND);
    EXPECT_EQUAL(outcome_of(east.cluster, "w2"), NODE_NOT_FOUND);
    EXPECT_EQUAL(server.connection_count, 2); /* one is the reflector's */
    connect_cluster(&east, "/prefix", "second");
    EXPECT_EQUAL(outcome_of(east.cluster, "w2"), NODE_NOT_FOUND);
    EXPECT_MENTION(server.last_request, "Bearer second");
    rig_pass(3);
    EXPECT(!east.cluster->node_reader);
    EXPECT(!uv_is_active((uv_handle_t *)&fleet.node_reads.timer));
    EXPECT_EQUAL(fleet.transfers.connections, 1);
    end();
}

TEST(any_other_reply_is_unreadable_and_says_why)
{
    const struct {
        int status;
        const char *body, *why;
    } cases[] = {
        {404, "404 page not found", "path prefix"},
        {404, "", "path prefix"},
        {404, NODE_ABSENT_JSON("w2"), "path prefix"},
        {403, NODE_ABSENT_JSON("w1"), "get nodes"},
        {429, "", "Too Many Requests"},
        {500, READY_NODE, "status 500"},
        {200, "<html>", "JSON"},
        {200, NODE_JSON("w2", "", ""), "another Node"},
    };
    begin();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        reply_with(cases[i].status, cases[i].body);
        EXPECT_EQUAL(outcome_of(east.cluster, "w1"), NODE_UNREADABLE);
        EXPECT_MENTION(cause.text, cases[i].why);
    }
    end();
}

TEST(a_name_that_no_node_can_have_is_never_sent)
{
    static const char *const names[] = {"", "..", "w1/proxy", "w1?watch=true", "w1\r\nA: b"};
    begin();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        EXPECT_EQUAL(outcome_of(east.cluster, names[i]), NODE_UNREADABLE);
    EXPECT_EQUAL(server.requests, 0);
    end();
}

TEST(a_cluster_of_manifests_has_no_api_server)
{
    begin();
    EXPECT(source_add_tokens(&fleet, "west", scratch_write("tokens.json", SAMPLE_JSON(0)), &cause));
    struct cluster *west = registry_find(&fleet.registry, "west");
    EXPECT_EQUAL(outcome_of(west, "w1"), NODE_NO_API_SERVER);
    cluster_release(west);
    end();
}

static void load_queued_kubeconfig(struct watched_cluster *watched)
{
    connect_cluster(watched, "", "first");
}

TEST(a_queued_kubeconfig_is_hurried_and_a_missing_one_is_named)
{
    begin_without_endpoint();
    struct node_read *read = start_read(east.cluster, "w1");
    rig_pass(4);
    rig_settle();
    expect_unreadable(read, "no usable kubeconfig");
    east.load_now = load_queued_kubeconfig;
    EXPECT_EQUAL(outcome_of(east.cluster, "w1"), NODE_FOUND);
    end();
}

TEST(a_read_never_moves_to_the_server_that_takes_its_clusters_name)
{
    begin();
    server.reply = NULL;
    struct cluster *old = cluster_hold(east.cluster);
    struct node_read *read = start_read(old, "w1");
    rig_settle();
    connect_cluster(&east, "/another", "first");
    rig_settle();
    expect_unreadable(read, "another server");
    EXPECT_EQUAL(outcome_of(old, "w1"), NODE_UNREADABLE);
    EXPECT_EQUAL(server.requests, 1);
    cluster_release(old);
    end();
}

TEST(many_reads_share_a_few_connections)
{
    struct node_read *reads[200];
    begin();
    start_reads(reads, COUNT_OF(reads));
    for (int i = 0; i < 10; i++)
        rig_settle();
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        EXPECT_EQUAL(take_outcome(reads[i]), NODE_FOUND);
    EXPECT_EQUAL(wakes, COUNT_OF(reads));
    EXPECT(server.connection_count <= 1 + 8);
    end();
}

TEST(a_silent_server_fails_its_own_reads_in_time_and_no_others)
{
    struct node_read *reads[NODE_READ_MOST_WAITING];
    struct watched_cluster west;
    begin();
    watched_cluster_init(&west, &fleet, "west", SOURCE_FLAG, "--kubeconfig");
    connect_cluster(&west, "", "first");
    server.reply = NULL;
    start_reads(reads, COUNT_OF(reads));
    EXPECT_EQUAL(outcome_of(east.cluster, "w1"), NODE_UNREADABLE);
    EXPECT_MENTION(cause.text, "waiting already");
    reply_with(200, READY_NODE);
    EXPECT_EQUAL(outcome_of(west.cluster, "w1"), NODE_FOUND);
    server.reply = NULL;
    rig_pass(3);
    EXPECT(!node_read_result(reads[0], &(struct node){0}, &cause));
    rig_pass(1);
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        EXPECT_EQUAL(take_outcome(reads[i]), NODE_UNREADABLE);
    watched_cluster_remove(&west);
    end();
}

TEST(large_replies_slow_their_own_cluster_down)
{
    struct node_read *reads[200];
    begin();
    reply_with(200, text_of("%s%s", READY_NODE, repeated(" ", 100 * KIB)));
    start_reads(reads, COUNT_OF(reads));
    for (int i = 0; i < 10; i++)
        rig_settle();
    /* The allowance of 4 MiB, 2 MiB for the second, and what was under way. */
    EXPECT_THAT(wakes >= 50 && wakes <= 70, "%u replies", wakes);
    release_reads(reads, COUNT_OF(reads));
    end();
}

TEST(one_tokens_flood_neither_shuts_out_nor_delays_another_token)
{
    struct node_read *flood[NODE_READ_MOST_WAITING];
    begin();
    reply_with(200, text_of("%s%s", READY_NODE, repeated(" ", 100 * KIB)));
    start_reads(flood, COUNT_OF(flood));
    struct node_read *other =
        node_read_start(&fleet.node_reads, east.cluster, SPAN("w1"), 2, count_wake, &wakes);
    for (int i = 0; i < 10; i++)
        rig_settle();
    EXPECT_EQUAL(take_outcome(other), NODE_FOUND);
    EXPECT_THAT(wakes < 100, "%u replies", wakes);
    expect_unreadable(flood[COUNT_OF(flood) - 1], "most are for this token");
    release_reads(flood, COUNT_OF(flood) - 1);
    end();
}

TEST(reads_leave_the_last_connections_to_watches_and_some_to_other_clusters_reads)
{
    struct node_read *reads[20];
    begin();
    fleet_set_limits(&fleet, 0, 64);
    server.reply = NULL;
    fleet.transfers.connections = 62;
    EXPECT_EQUAL(outcome_of(east.cluster, "w1"), NODE_UNREADABLE);
    EXPECT_MENTION(cause.text, "ulimit -n");
    fleet.transfers.connections = 57;
    start_reads(reads, COUNT_OF(reads));
    rig_settle();
    EXPECT_EQUAL(fleet.transfers.connections, 60);
    release_reads(reads, COUNT_OF(reads));
    end();
}

TEST(a_released_read_wakes_nobody_and_is_not_sent)
{
    struct node_read *reads[20];
    begin();
    server.reply = NULL;
    start_reads(reads, COUNT_OF(reads));
    rig_settle();
    release_reads(reads, COUNT_OF(reads));
    node_read_release(start_read(east.cluster, "w1"));
    node_read_release(NULL);
    rig_pass(5);
    EXPECT_EQUAL(wakes, 0);
    EXPECT_EQUAL(server.requests, 8);
    struct node_read *last = start_read(east.cluster, "w1");
    end();
    expect_unreadable(last, "stopping");
}

static void read_short_of_memory(void)
{
    begin();
    faults_begin();
    struct node_read *read = start_read(east.cluster, "w1");
    rig_settle();
    bool failed = faults_end();
    rig_pass(4);
    struct node node = {0};
    if (read) {
        EXPECT(node_read_result(read, &node, &cause));
        EXPECT_EQUAL(wakes, 1);
    }
    node_read_release(read);
    if (!failed || node.outcome != NODE_UNREADABLE)
        EXPECT(node.outcome == NODE_FOUND && node.ready);
    EXPECT_EQUAL(outcome_of(east.cluster, "w1"), NODE_FOUND);
    end();
}

TEST(short_of_memory_a_read_is_right_or_unreadable_and_the_next_one_works)
{
    fail_each_allocation("read of a Node", HEAP_OWN | HEAP_CURL, read_short_of_memory);
}
