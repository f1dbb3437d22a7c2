#include "cache/decode/inspect.h"

#include "cache/decode/finding.h"
#include "cache/decode/manifest.h"
#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#define NOW time_of("2030-06-01T00:00:00Z")
#define HEAD "apiVersion: v1\nkind: Secret\ntype: " BOOTSTRAP_SECRET_TYPE "\n"
#define NAMED HEAD "metadata:\n  name: bootstrap-token-abcdef\n"

static const char *messages;

/* Like "error:wrong-id@3 note:deleting@1". It sets messages, and releases the record. */
static const char *findings_of(struct record *secret, bool with_lines)
{
    const char *list = "";
    messages = "";
    struct finding finding;
    for (size_t cursor = 0; findings_next(secret, NOW, &cursor, &finding);) {
        list = text_of("%s %s:%s%s", list, severity_name(finding.severity), finding.name,
                       with_lines ? text_of("@%u", finding.line) : "");
        messages = text_of("%s%s\n", messages, finding.message);
    }
    EXPECT_THAT(!strstr(messages, "0123456789"), "%s", messages);
    record_release(secret);
    return list[0] ? list + 1 : list;
}

TEST(each_fault_has_a_finding_that_says_what_to_fix)
{
    static const struct {
        struct sample sample;
        const char *findings;
        const char *mention;
    } cases[] = {
        {{0}, "", ""},
        {{.name = "my-token"}, "error:wrong-name", "\"my-token\" is never looked up"},
        {{.name = BOOTSTRAP_SECRET_PREFIX SAMPLE_TOKEN}, "error:wrong-name", "abcdef.[hidden]"},
        {{.node = "w-*"}, "", ""},
        {{.node = ""}, "error:bad-node-name", "matches no name"},
        {{.node = "Worker-1"}, "error:bad-node-name", "\"Worker-1\""},
        {{.node = SAMPLE_TOKEN " "}, "error:bad-node-name", "[hidden]"},
        {{.namespace = "default"}, "error:wrong-namespace", "\"default\""},
        {{.type = ABSENT}, "error:wrong-type", "the type is missing"},
        {{.type = "Opaque"}, "error:wrong-type", "the type is Opaque"},
        {{.deleted = SAMPLE_CREATED}, "note:deleting", "being deleted"},
        {{.secret = SAMPLE_SECRET "\\n"}, "error:stray-whitespace", "token-secret has a trailing newline"},
        {{.secret = SAMPLE_SECRET " "}, "error:stray-whitespace", "trailing white space"},
        {{.token_id = " " SAMPLE_ID}, "error:stray-whitespace", "token-id has leading white space"},
        {{.usage = "true\\n"}, "error:stray-whitespace", "authentication has a trailing newline"},
        {{.expiration = SAMPLE_EXPIRES "\\n"}, "error:stray-whitespace error:bad-expiration", "newline"},
        {{.secret = ABSENT}, "error:bad-secret", "is missing"},
        {{.secret = SAMPLE_TOKEN}, "error:bad-secret", "wrong length"},
        {{.secret = "0123456789abcdeF"}, "error:bad-secret", "a character"},
        {{.token_id = ABSENT}, "error:wrong-id", "is missing"},
        {{.token_id = "ghijkl"}, "error:wrong-id", "differs"},
        {{.token_id = SAMPLE_TOKEN}, "error:wrong-id", "differs"},
        {{.expiration = "24h"}, "error:bad-expiration", "like 2030-01-01T00:00:00Z"},
        {{.expiration = SAMPLE_SECRET}, "error:bad-expiration", "[hidden]"},
        {{.expiration = "2030-02-01T01:00:00+01:00"}, "error:expired", "expired at 2030-02-01T00:00:00Z"},
        {{.expiration = SAMPLE_CREATED}, "error:expired-when-made error:expired", "slow clock"},
        {{.expiration = SAMPLE_CREATED, .created = ABSENT}, "error:expired", "expired at"},
        {{.expiration = ABSENT}, "warning:never-expires", "leaked copy"},
        {{.usage = "yes"}, "error:bad-auth-usage", "\"yes\""},
        {{.usage = "false", .signing = ABSENT}, "note:no-auth-usage", "no node can join"},
        {{.usage = ABSENT, .expiration = "24h"}, "note:bad-expiration note:no-auth-usage", "24h"},
        {{.signing = ABSENT}, "warning:no-signing-usage", "JWS"},
        {{.groups = "system:masters"}, "error:bad-groups", "the item \"system:masters\";"},
        {{.groups = SAMPLE_GROUP ", " SAMPLE_GROUP}, "error:bad-groups", "white space around it"},
        {{.groups = SAMPLE_GROUP ","}, "error:bad-groups", "an empty item"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_TEXT(findings_of(record_of(sample_json(cases[i].sample)), false), cases[i].findings);
        EXPECT_MENTION(messages, cases[i].mention);
    }
}

TEST(a_secret_that_an_api_server_would_refuse_is_unreadable_at_its_line)
{
    static const char *const cases[][3] = {
        {NAMED "stringData:\n  token-id: 012345", "error:unquoted-value@7", "token-id is not read as text"},
        {NAMED "stringData:\n  a: b\n  usage: true", "error:unquoted-value@8", "quote the value"},
        {NAMED "  labels: {a: 1}", "error:unquoted-value@6", "a is not"},
        {NAMED "  annotations: [a]", "error:unreadable@6", "annotations is not a mapping"},
        {NAMED "  namespace: 7", "error:unquoted-value@6", "namespace"},
        {NAMED "  creationTimestamp: 2030-01-01", "error:unreadable@6", "creationTimestamp is not an RFC"},
        {NAMED "  deletionTimestamp: ''", "error:unreadable@6", "deletionTimestamp is not an RFC"},
        {NAMED "data:\n  token-secret: " SAMPLE_TOKEN, "error:unreadable@7",
         "plain text goes under stringData"},
        {"metadata: {name: bootstrap-token-abcdef}\napiVersion: v2", "error:unreadable@2",
         "apiVersion is not v1"},
        {"metadata: {name: bootstrap-token-abcdef}\napiVersion: v1", "error:unreadable@1",
         "kind is not Secret"},
        {NAMED "data: text", "error:unreadable@6", "data is not a mapping"},
        {"metadata: {name: bootstrap-token-abcdef}\nkind: Secret", "error:unreadable@1",
         "apiVersion is not v1"},
        {"metadata: {name: bootstrap-token-abcdef}\napiVersion: v1\nkind: secret", "error:unreadable@3",
         "kind is not"},
        {"metadata: {name: bootstrap-token-abcdef}\napiVersion: v1\nkind: Secret\ntype: 1",
         "error:unquoted-value@4", "type"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record *secret = record_of(cases[i][0]);
        EXPECT(!secret->facts.readable && secret->facts.id == id_of(SAMPLE_ID));
        EXPECT_TEXT(findings_of(secret, true), cases[i][1]);
        EXPECT_MENTION(messages, cases[i][2]);
    }
}

TEST(a_finding_points_at_its_value_or_else_at_its_secret)
{
    EXPECT_TEXT(
        findings_of(record_of("# no metadata\n" HEAD "data:\n  token-id: YWJj\nstringData:\n"
                              "  usage-bootstrap-authentication: 'yes'\n  usage-bootstrap-signing: 'true'"),
                    true),
        "error:wrong-name@2 error:bad-secret@2 error:wrong-id@6 warning:never-expires@2 "
        "error:bad-auth-usage@8");
}

TEST(string_data_overrides_data_even_when_it_is_null)
{
    struct record *secret =
        record_of(NAMED "data:\n  token-id: |\n    YWJj\n    ZGVm\n  expiration: MjRo\n"
                        "  usage-bootstrap-authentication: ZmFsc2U=\n"
                        "stringData: {expiration: null, usage-bootstrap-authentication: 'true'}");
    EXPECT(secret->facts.id_right && secret->facts.never_expires && secret->facts.may_authenticate);
    record_release(secret);
}

TEST(an_expiration_that_cannot_be_read_is_not_a_time_that_has_passed)
{
    struct record *secret = SAMPLE_RECORD(.expiration = "24h");
    EXPECT(!secret->facts.expiration_valid && !secret_expiration_passed(&secret->facts, NOW));
    record_release(secret);
}

TEST(a_secret_that_no_lookup_could_reach_has_no_id)
{
    struct record *secret = SAMPLE_RECORD(.namespace = "default");
    EXPECT_EQUAL(secret->facts.id, 0);
    record_release(secret);
}

TEST(a_record_never_holds_the_secret_and_no_copy_is_left_behind)
{
    heap_watch_for(SAMPLE_SECRET);
    struct record *secret =
        SAMPLE_RECORD(.description = "use " SAMPLE_TOKEN "\\u001b", .groups = SAMPLE_GROUP);
    EXPECT_SPAN(record_description(secret), "use abcdef.[hidden]\\x1b");
    EXPECT_SPAN(record_groups(secret), SAMPLE_GROUP);
    EXPECT(!memmem(secret, sizeof *secret, SAMPLE_SECRET, TOKEN_SECRET_LENGTH));
    record_release(secret);
    EXPECT_EQUAL(heap_unwiped_blocks(), 0);
}

TEST(a_duplicate_is_unreadable_and_says_why)
{
    struct record *secret = record_for_duplicate(id_of(SAMPLE_ID));
    EXPECT(!secret->facts.readable && secret->facts.id == id_of(SAMPLE_ID));
    EXPECT_TEXT(findings_of(secret, false), "error:duplicate-id");
}

static bool inspect_with_faults(void *context, const struct secret_object *object, struct problem *problem)
{
    (void)context, (void)problem;
    faults_begin();
    struct record *secret = record_decode(object);
    EXPECT(faults_end() == !secret);
    EXPECT(!secret || (secret->facts.has_digest && span_is(record_groups(secret), SAMPLE_GROUP)));
    record_release(secret);
    return true;
}

static void inspect_short_of_memory(void)
{
    const char *json = SAMPLE_JSON(.groups = text_of("%s" SAMPLE_GROUP, repeated(SAMPLE_GROUP ",", 40)));
    EXPECT(manifest_each_token(span_of(json), inspect_with_faults, NULL, &(struct problem){0}));
}

TEST(short_of_memory_a_record_is_whole_or_not_at_all)
{
    fail_each_allocation("inspect", HEAP_OWN | HEAP_OPENSSL, inspect_short_of_memory);
}

TEST(a_key_that_is_nearly_a_known_one_is_named_with_the_one_meant)
{
    static const char *const cases[][3] = {
        {"stringData: {usage-bootstrap-authenticaton: 'true'}", "error:misspelt-required-key",
         "as \"usage-bootstrap-authentication\""},
        {"stringData: {authentication: 'true'}", "error:misspelt-required-key", "\"authentication\" is"},
        {"stringdata: {usage-bootstrap-authentication: 'true'}", "error:misspelt-required-key",
         "as \"stringData\""},
        {"data: {tokenID: '', usage-bootstrap-authentication: dHJ1ZQ==}", "error:misspelt-required-key",
         "as \"token-id\""},
        {"data: {TOKEN_SECRET: ''}", "misspelt-required-key", "as \"token-secret\""},
        {"data: {auth-extra-group: ''}", "misspelt-key", "as \"auth-extra-groups\""},
        {"data: {epxiratoin: ''}", "misspelt-key", "as \"expiration\""},
        {"data: {usage-bootstrap-singing: ''}", "misspelt-key", "as \"usage-bootstrap-signing\""},
        {"expiration: soon", "misspelt-key", "as \"expiration\" under stringData"},
        {"  namepsace: kube-system", "misspelt-key", "as \"namespace\""},
        {"data: {expires: ''}", "misspelt-key", "\"expires\""},
        {"data: {expiry: ''}", "misspelt-key", "as \"expiration\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_MENTION(findings_of(record_of(text_of(NAMED "%s", cases[i][0])), false), cases[i][1]);
        EXPECT_MENTION(messages, cases[i][2]);
    }
}

TEST(a_node_annotation_that_would_bind_nothing_is_pointed_out)
{
    const char *const cases[][2] = {
        {"annotations: {bootgate/nodeName: a}", "\"bootgate/nodeName\" is ignored"},
        {"annotations: {bootgate.io/node-name: a}", "meant as \"bootgate/node-name\"\n"},
        {"annotations: {bootgate/node: a}", "meant as \"bootgate/node-name\"\n"},
        {"labels: {bootgate/node-name: a}", "under annotations"},
        {"bootgate/node-name: a", "under annotations"},
        {"annotations: {bootgate/node-name: null}", "matches no name"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        findings_of(record_of(text_of(NAMED "  %s\n", cases[i][0])), false);
        EXPECT_MENTION(messages, cases[i][1]);
    }
    findings_of(record_of(NAMED "  annotations: {example.com/node-name: a, node: a}\n"), false);
    EXPECT(!strstr(messages, "bootgate/node-name"));
}
