#include "cache/decode/manifest.h"

#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#define NAME(id) "metadata: {name: bootstrap-token-" id "}"
#define SECRET "apiVersion: v1, kind: Secret, "

static struct problem problem;

static bool note_name(void *context, const struct secret_object *object, struct problem *fault)
{
    const char **names = context;
    struct span name = object_metadata(object->json, "name");
    span_take_prefix(&name, BOOTSTRAP_SECRET_PREFIX);
    bool readable = secret_object_check(object, fault) == FORM_VALID;
    *names = text_of("%s%s%s ", *names, name.data, readable ? "" : "!");
    return !span_is(name, "stop") || problem_set(fault, "stopped");
}

/* Those visited, with ! after each that is unreadable; or the problem. */
static const char *tokens_in(const char *text)
{
    const char *names = "";
    return manifest_each_token(span_of(text), note_name, &names, &problem) ? names : problem.text;
}

TEST(tokens_are_found_in_documents_and_lists_of_any_depth)
{
    EXPECT_TEXT(
        tokens_in("{" SECRET NAME(
            "a") "}\n---\napiVersion: v1\nkind: List\nitems:\n- null\n"
                 "- {" SECRET NAME("b") "}\n- {apiVersion: v1, kind: List}\n"
                                        "- {apiVersion: v1, kind: SecretList, items: [{" NAME("c") "}]}"),
        "a b c ");
}

TEST(only_a_secret_list_implies_the_kind_of_its_items)
{
    EXPECT_TEXT(tokens_in("{apiVersion: v1, kind: List, items: [{" NAME("a") "}]}"), "a! ");
}

TEST(other_kinds_and_other_api_groups_are_passed_over)
{
    EXPECT_TEXT(tokens_in("{apiVersion: v1, kind: ConfigMap, " NAME("a") "}"), "");
    EXPECT_TEXT(tokens_in("{apiVersion: other.io/v1, kind: Secret, " NAME("a") "}"), "");
    EXPECT_TEXT(tokens_in("{apiVersion: image.openshift.io/v1, kind: SecretList, items: [{" NAME("a") "}]}"),
                "");
}

TEST(a_misspelled_kind_with_a_tokens_type_is_unreadable)
{
    EXPECT_TEXT(tokens_in("{apiVersion: v1, kind: Secrets, type: " BOOTSTRAP_SECRET_TYPE ", " NAME("a") "}"),
                "a! ");
}

static void decode_short_of_memory(void)
{
    faults_begin();
    bool ok = manifest_each_token(SPAN("{\"kind\": \"caf\xe9\"}"), note_name, NULL, &problem);
    EXPECT(faults_end() == !ok);
    EXPECT(ok || problem.no_memory);
}

TEST(short_of_memory_a_file_is_decoded_whole_or_not_at_all)
{
    fail_each_allocation("manifest decoding", HEAP_OWN, decode_short_of_memory);
}

TEST(a_secret_is_a_token_by_its_name_its_type_or_all_three_keys)
{
    EXPECT_TEXT(tokens_in("{" SECRET "metadata: {name: a}, type: " BOOTSTRAP_SECRET_TYPE "}"), "a ");
    const char *start = "{" SECRET "metadata: {name: a}, stringData: {";
    EXPECT_TEXT(tokens_in(text_of("%s}}", start)), "");
    EXPECT_TEXT(tokens_in(text_of("%stoken-id: a}}", start)), "");
    EXPECT_TEXT(tokens_in(text_of("%stoken-id: a, token-secret: b}}", start)), "");
    EXPECT_TEXT(
        tokens_in(text_of("%stoken-id: a, token-secret: b, usage-bootstrap-authentication: c}}", start)),
        "a ");
}

TEST(what_is_not_an_object_is_an_error_with_its_line)
{
    EXPECT_MENTION(tokens_in("kind: Pod\n---\njust text"), "expected a Kubernetes object");
    EXPECT_EQUAL(problem.line, 3);
    EXPECT_MENTION(tokens_in("apiVersion: v1\nkind: List\nitems: {}"), "items is not a list");
    EXPECT_EQUAL(problem.line, 3);
}

TEST(a_visitors_refusal_ends_the_walk)
{
    EXPECT_TEXT(tokens_in("{apiVersion: v1, kind: SecretList, items: [{" NAME("stop") "}, 7]}"), "stopped");
}

static const char *within_lists(size_t depth)
{
    return text_of("%s%s%s", repeated("{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[", depth),
                   SAMPLE_JSON(0), repeated("]}", depth));
}

TEST(lists_nest_100_deep_and_no_more)
{
    EXPECT_TEXT(tokens_in(within_lists(100)), SAMPLE_ID " ");
    EXPECT_MENTION(tokens_in(within_lists(101)), "100 deep");
}

static const char *with_values(size_t count)
{
    return text_of("{\"kind\":\"Pod\",\"x\":[%s0]}", repeated("{},", count));
}

TEST(one_document_may_take_512_mib_to_parse_and_no_more)
{
    EXPECT_TEXT(tokens_in(with_values(2000000)), "");
    EXPECT_MENTION(tokens_in(with_values(2500000)), "more than 512 MiB");
}

#define LIST "apiVersion: v1, kind: List, items: "
#define REPEATS "{kind: ConfigMap, data: &twice {x: a, x: b}}"

TEST(a_repeated_key_matters_only_in_a_token_or_where_it_could_hide_one)
{
    EXPECT_TEXT(tokens_in("{" LIST "[" REPEATS ", {" SECRET NAME("a") "}]}"), "a ");
    EXPECT_TEXT(tokens_in("{\"kind\": \"ConfigMap\", \"data\": {}, \"data\": {}}"), "");
    static const char *const cases[][2] = {
        {"{" SECRET NAME("a") ", data: {}, data: {}}", "\"data\" is given twice"},
        {"{" SECRET NAME("a") ", y: [{x: a, x: b}]}", "\"x\" is given twice"},
        {"{" LIST "[" REPEATS ", {" SECRET NAME("a") ", data: *twice}]}", "\"x\" is given twice"},
        {"{" LIST "[" REPEATS ", {" SECRET NAME("a") ", data: {<<: *twice}}]}", "\"x\" is given twice"},
        {"{" SECRET NAME("a") ", kind: ConfigMap}", "\"kind\" is given twice; is a --- missing"},
        {"{" LIST "[{" SECRET NAME("a") "}], items: []}", "\"items\" is given twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_MENTION(tokens_in(cases[i][0]), cases[i][1]);
}
