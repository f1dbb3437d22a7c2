#include "cache/decode/node.h"

#include "support/node_replies.h"
#include "support/sample.h"
#include "support/suite.h"

#define READY_NODE NODE_JSON("w1", "", CONDITION_JSON("Ready", "True"))

static struct problem problem;

static struct node decoded(long status, const char *body)
{
    struct document document = {0};
    EXPECT_THAT(document_parse_json(&document, span_of(body), MIB, &problem), "%s", body);
    struct node node = node_decode(status, document.root, SPAN("w1"), &problem);
    document_free(&document);
    return node;
}

static const char *with_replaced(const char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);
    EXPECT_THAT(at, "no %s", old);
    return text_of("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}

TEST(a_node_is_ready_by_its_ready_condition_and_control_plane_by_either_label)
{
    static const struct {
        const char *body;
        bool ready, control_plane;
    } cases[] = {
        {NODE_JSON("w1", "", ""), false, false},
        {NODE_JSON("w1", "", CONDITION_JSON("DiskPressure", "False") "," CONDITION_JSON("Ready", "True")),
         true, false},
        {NODE_JSON("w1", "", CONDITION_JSON("DiskPressure", "True") "," CONDITION_JSON("Ready", "False")),
         false, false},
        {NODE_JSON("w1", "", CONDITION_JSON("Ready", "Unknown")), false, false},
        {NODE_JSON("w1", "\"node-role.kubernetes.io/control-plane\":\"\"", ""), false, true},
        {NODE_JSON("w1", "\"node-role.kubernetes.io/master\":\"true\"", ""), false, true},
        {NODE_JSON("w1", "\"node-role.kubernetes.io/worker\":\"\"", ""), false, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct node node = decoded(200, cases[i].body);
        EXPECT_EQUAL(node.outcome, NODE_FOUND);
        EXPECT_THAT(node.ready == cases[i].ready, "%s", cases[i].body);
        EXPECT_THAT(node.control_plane == cases[i].control_plane, "%s", cases[i].body);
        EXPECT_EQUAL(node.created.micros, time_of(NODE_CREATED).micros);
    }
}

TEST(a_reply_that_is_not_plainly_this_node_is_unreadable)
{
    static const char *const cases[][3] = {
        {"\"Node\"", "\"NodeList\"", "not a v1 Node"},
        {"\"v1\"", "\"longhorn.io/v1\"", "not a v1 Node"},
        {"w1", "w2", "another Node"},
        {"w1", "w1\\u0000", "another Node"},
        {NODE_CREATED, "yesterday", "creationTimestamp"},
        {"\"" NODE_CREATED "\"", "null", "creationTimestamp"},
        {"\"labels\":{}", "\"labels\":[]", "labels"},
        {"\"status\":{", "\"status\":1,\"other\":{", "status is not"},
        {"\"conditions\":[", "\"conditions\":{},\"other\":[", "conditions"},
        {"\"True\"", "true", "Ready condition"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_EQUAL(decoded(200, with_replaced(READY_NODE, cases[i][0], cases[i][1])).outcome,
                     NODE_UNREADABLE);
        EXPECT_MENTION(problem.text, cases[i][2]);
    }
}

TEST(only_the_api_servers_own_status_for_this_node_means_not_found)
{
    static const char *const changes[][2] = {
        {"\"Status\"", "\"Node\""},
        {"\"v1\"", "\"v2\""},
        {"NotFound", "Gone"},
        {"w1", "w2"},
        {"nodes", "namespaces"},
        {"\"details\"", "\"other\""},
        {"\"name\"", "\"group\":\"longhorn.io\",\"name\""},
    };
    EXPECT_EQUAL(decoded(404, NODE_ABSENT_JSON("w1")).outcome, NODE_NOT_FOUND);
    EXPECT_EQUAL(decoded(200, NODE_ABSENT_JSON("w1")).outcome, NODE_UNREADABLE);
    EXPECT_EQUAL(decoded(404, READY_NODE).outcome, NODE_UNREADABLE);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        const char *body = with_replaced(NODE_ABSENT_JSON("w1"), changes[i][0], changes[i][1]);
        EXPECT_THAT(decoded(404, body).outcome == NODE_UNREADABLE, "%s", body);
        EXPECT_MENTION(problem.text, "path prefix");
    }
}
