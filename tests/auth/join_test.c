#include "auth/join.h"

#include "cache/decode/policy_decoder.h"
#include "support/sample.h"
#include "support/suite.h"

#define NOW time_of("2030-06-01T00:00:00Z")
#define BEFORE_TOKEN time_of("2029-12-31T23:59:59Z")

static struct record *stored;
static struct policy *policy;
static struct lookup lookup;
static struct join_verdict verdict;
static struct node node = {.outcome = NODE_NOT_FOUND};
static struct join_request request;

static struct lookup get(void *context, token_id id)
{
    (void)context;
    EXPECT_EQUAL(id, id_of(SAMPLE_ID));
    return lookup;
}

static void store(struct sample sample)
{
    record_release(stored);
    stored = record_of(sample_json(sample));
    lookup = (struct lookup){.outcome = LOOKUP_FOUND, .secret = &stored->facts};
}

/* The first rule is for another cluster, and must never count. */
static void set_rules(const char *rules)
{
    const char *text = text_of("rules: [{clusters: [west], nodeNames: [], requireNodeName: true, "
                               "refuseExistingNodes: true}, %s]",
                               rules);
    struct problem problem;
    policy_free(policy);
    policy = policy_parse(span_of(text), &problem);
    EXPECT_THAT(policy, "%s", problem.text);
}

static const char *judge(void)
{
    struct authenticator authenticator = {.lister = {get, NULL}, .policy = policy, .cluster = "east"};
    verdict = join_judge(&authenticator, &request, &node, NOW);
    EXPECT(!verdict.needs_node || verdict.reason == REASON_NODE_UNREADABLE);
    return reason_info(verdict.reason)->name;
}

static const char *ask_for(const char *name)
{
    request = (struct join_request){SPAN("system:bootstrap:" SAMPLE_ID),
                                    SPAN(KUBELET_CLIENT_SIGNER),
                                    {true, 1, span_of(text_of("system:node:%s", name))}};
    return judge();
}

TEST(a_new_node_is_admitted_once_its_name_is_known_to_be_free)
{
    store((struct sample){0});
    node.outcome = NODE_NOT_ASKED_FOR_YET;
    EXPECT_TEXT(ask_for("w-1"), "node-unreadable");
    EXPECT(verdict.needs_node);
    EXPECT_SPAN(verdict.node_name, "w-1");

    const char *reasons[] = {[NODE_UNREADABLE] = "node-unreadable",
                             [NODE_NOT_FOUND] = "ok",
                             [NODE_NO_API_SERVER] = "ok",
                             [NODE_NO_API_SERVER + 1] = "node-unreadable"};
    for (unsigned outcome = 0; outcome < COUNT_OF(reasons); outcome++) {
        if (!reasons[outcome])
            continue;
        node.outcome = outcome;
        EXPECT_TEXT(judge(), reasons[outcome]);
        EXPECT(!verdict.needs_node);
        EXPECT_EQUAL(verdict.id, id_of(SAMPLE_ID));
    }
}

TEST(only_a_bootstrap_user_is_judged_and_one_with_a_bad_id_is_denied)
{
    request.user_name = SPAN("system:node:w-1");
    EXPECT_TEXT(judge(), "ok");
    EXPECT_EQUAL(verdict.id, 0);
    request.user_name = SPAN("system:bootstrap:");
    EXPECT_TEXT(judge(), "not-bootstrap-token");
    request.user_name = SPAN("system:bootstrap:" SAMPLE_ID "\0");
    EXPECT_TEXT(judge(), "not-bootstrap-token");
}

TEST(the_token_is_judged_first_and_its_denial_names_the_node_without_reading_it)
{
    node.outcome = NODE_NOT_ASKED_FOR_YET;
    store((struct sample){.expiration = SAMPLE_CREATED, .node = "other"});
    EXPECT_TEXT(ask_for("w-1"), "expired");
    EXPECT_SPAN(verdict.node_name, "w-1");
    EXPECT_TEXT(ask_for("W"), "expired");

    store((struct sample){0});
    set_rules("{clusters: [east], frozen: true}");
    EXPECT_TEXT(ask_for("w-1"), "policy-frozen");
    lookup = (struct lookup){.outcome = LOOKUP_NOT_FOUND};
    EXPECT_TEXT(judge(), "not-found");
    lookup = (struct lookup){.outcome = LOOKUP_ERROR, .failure = REASON_CACHE_STALE};
    EXPECT_TEXT(judge(), "cache-stale");
}

TEST(another_signer_is_judged_by_the_token_alone)
{
    store((struct sample){.node = "other"});
    EXPECT_TEXT(ask_for("w-1"), "node-name");
    request.signer_name = SPAN("kubernetes.io/kube-apiserver-client");
    EXPECT_TEXT(judge(), "ok");
    EXPECT_SPAN(verdict.node_name, "");
    store((struct sample){.usage = "false"});
    EXPECT_TEXT(judge(), "no-auth-usage");
}

TEST(a_request_must_have_one_common_name_that_is_a_valid_node)
{
    store((struct sample){0});
    EXPECT_TEXT(ask_for(repeated("a", 253)), "ok");
    const struct csr_subject subjects[] = {
        {false, 1, SPAN("system:node:a")},
        {true, 0, SPAN("system:node:a")},
        {true, 2, SPAN("system:node:a")},
        {true, 1, SPAN("a")},
        {true, 1, SPAN("system:node:")},
        {true, 1, SPAN("system:node:A")},
        {true, 1, SPAN("system:node:a\0b")},
        {true, 1, SPAN("system:node:../a")},
        {true, 1, span_of(text_of("system:node:%s", repeated("a", 254)))},
    };
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        request.subject = subjects[i];
        EXPECT_TEXT(judge(), "bad-csr");
        EXPECT_SPAN(verdict.node_name, "");
    }
}

TEST(the_annotation_binds_the_name_and_never_changes_a_review)
{
    const char *const cases[][2] = {
        {"w-1", "ok"},
        {"w-*", "ok"},
        {"*", "ok"},
        {"w-2", "node-name"},
        {"", "node-name"},
        {"W-1", "node-name"},
        {"w-1 ", "node-name"},
        {"w-1\\u0000", "node-name"},
        {"*\\u0000", "node-name"},
        {"w-[1", "node-name"},
        {repeated("*", 257), "node-name"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        store((struct sample){.node = cases[i][0]});
        EXPECT_TEXT(ask_for("w-1"), cases[i][1]);
        struct authenticator authenticator = {.lister = {get, NULL}};
        EXPECT_EQUAL(authenticate(&authenticator, SPAN(SAMPLE_TOKEN), NOW).reason, REASON_OK);
    }
}

TEST(every_rule_for_the_cluster_must_allow_the_name)
{
    store((struct sample){0});
    set_rules("{clusters: [east], nodeNames: [db, 'w-*']}, {clusters: ['*'], nodeNames: ['*1']}");
    EXPECT_TEXT(ask_for("w-1"), "ok");
    EXPECT_TEXT(ask_for("w-2"), "policy-node-name");
    EXPECT_TEXT(ask_for("cp-1"), "policy-node-name");
    set_rules("{clusters: [east], nodeNames: []}");
    EXPECT_TEXT(ask_for("w-1"), "policy-node-name");
    EXPECT_EQUAL(policy_judge(policy, "west", &stored->facts, NOW), REASON_OK);
}

TEST(require_node_name_is_met_only_by_an_exact_name)
{
    set_rules("{clusters: [east], requireNodeName: true}");
    const char *loose[] = {NULL, "*", "?*", "w-*", "w-[1]"};
    for (size_t i = 0; i < COUNT_OF(loose); i++) {
        store((struct sample){.node = loose[i]});
        EXPECT_TEXT(ask_for("w-1"), "policy-node-name");
    }
    store((struct sample){.node = "w-1"});
    EXPECT_TEXT(ask_for("w-1"), "ok");
}

TEST(a_ready_or_control_plane_node_is_taken_and_by_policy_any_node)
{
    store((struct sample){0});
    node = (struct node){.outcome = NODE_FOUND, .created = BEFORE_TOKEN, .ready = true};
    EXPECT_TEXT(ask_for("w-1"), "node-taken");
    node.ready = false;
    node.control_plane = true;
    EXPECT_TEXT(judge(), "node-taken");
    node.control_plane = false;
    EXPECT_TEXT(judge(), "ok");
    set_rules("{clusters: [east], refuseExistingNodes: false}");
    EXPECT_TEXT(judge(), "ok");
    set_rules("{clusters: [east], refuseExistingNodes: true}");
    EXPECT_TEXT(judge(), "node-taken");
    store((struct sample){.node = "w-1"});
    EXPECT_TEXT(judge(), "ok");
}

TEST(a_taken_name_needs_a_token_made_for_it_after_the_node)
{
    node =
        (struct node){.outcome = NODE_FOUND, .created = BEFORE_TOKEN, .ready = true, .control_plane = true};
    store((struct sample){.node = "cp-*"});
    EXPECT_TEXT(ask_for("cp-1"), "node-taken");
    store((struct sample){.node = "cp-1", .created = ABSENT});
    EXPECT_TEXT(judge(), "node-taken");
    store((struct sample){.node = "cp-1"});
    EXPECT_TEXT(judge(), "ok");
    node.created = time_of(SAMPLE_CREATED);
    EXPECT_TEXT(judge(), "node-taken");
    node.created = (struct instant){0};
    EXPECT_TEXT(judge(), "node-taken");
}
