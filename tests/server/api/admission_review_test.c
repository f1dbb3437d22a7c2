#include "server/api/admission_review.h"

#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#define V1 "\"apiVersion\":\"admission.k8s.io/v1\",\"kind\":\"AdmissionReview\""
#define CSRS "\"resource\":{\"group\":\"certificates.k8s.io\",\"resource\":\"certificatesigningrequests\"}"
#define CREATE "\"uid\":\"u\",\"operation\":\"CREATE\","
#define USER "system:bootstrap:" SAMPLE_ID

/* For O=system:nodes, CN=system:node:w-1. */
static const char csr[] =
    "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlIc01JR1RBZ0VBTURFeEZUQVRCZ05WQkFvTURITjVjM1JsYlRw"
    "dWIyUmxjekVZTUJZR0ExVUVBd3dQYzNsegpkR1Z0T201dlpHVTZkeTB4TUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowREFRY0RR"
    "Z0FFakQvR3BnODBOemF3CnVKMUVLaUlXMzI4WU9hbGZ5THFSSmhBNmxXRm4xREdQeXJUNFN2UmlNVjcyRm5oa2VGTXhuTkl4MmF4"
    "K3RJOWMKMzR2T1lOQ3Z1cUFBTUFvR0NDcUdTTTQ5QkFNQ0EwZ0FNRVVDSUhqNktPdG9OVUU1bTVkMEpGbTNNc3R2YUlrbgpXdVBV"
    "WVJXZitSSWtFQUYvQWlFQTV3RUtBSnhGSElaWUduSC9OSDhXQkwrZER6SmxucXV4NVZqVDJBSDRMcFE9Ci0tLS0tRU5EIENFUlRJ"
    "RklDQVRFIFJFUVVFU1QtLS0tLQo=";

static struct admission admission;
static struct problem problem;

static const char *body_of(const char *request)
{
    return text_of("{" V1 ",\"request\":{%s}}", request);
}

static const char *creation_by(const char *user, const char *signer)
{
    return body_of(text_of(CREATE CSRS ",\"userInfo\":{\"username\":\"%s\"},\"object\":{\"spec\":"
                                       "{\"username\":\"admin\",\"signerName\":\"%s\",\"request\":\"%s\"}}",
                           user, signer, csr));
}

static bool decode(const char *body)
{
    return admission_decode(&admission, span_of(body), &problem);
}

TEST(a_creation_gives_the_authenticated_user_the_signer_and_the_subject)
{
    EXPECT(decode(creation_by(USER, KUBELET_CLIENT_SIGNER)));
    EXPECT(admission.creates_csr && !admission.dry_run);
    struct join_request request = admission_join_request(&admission);
    EXPECT_SPAN(request.user_name, USER);
    EXPECT_SPAN(request.signer_name, KUBELET_CLIENT_SIGNER);
    EXPECT_SPAN(request.subject.common_name, "system:node:w-1");
    EXPECT(request.subject.readable && request.subject.common_name_count == 1);
}

TEST(a_long_name_is_never_cut_down_to_a_valid_one)
{
    EXPECT(decode(creation_by(USER "xyz", KUBELET_CLIENT_SIGNER "xyz")));
    struct join_request request = admission_join_request(&admission);
    EXPECT_SPAN(request.user_name, USER "x");
    EXPECT_SPAN(request.signer_name, KUBELET_CLIENT_SIGNER "x");
    EXPECT_EQUAL(sizeof admission.common_name, strlen(NODE_USER_PREFIX) + 253 + 1);
}

TEST(a_body_that_leaves_doubt_is_refused)
{
    static const char *const cases[][2] = {
        {"", "request.uid"},
        {"\"uid\":\"a\\nb\"", "request.uid"},
        {"\"uid\":\"u\"," CSRS, "request.operation"},
        {CREATE "\"resource\":{\"resource\":\"certificatesigningrequests\"}", "request.resource"},
        {CREATE "\"resource\":{\"group\":\"certificates.k8s.io\"}", "request.resource"},
        {CREATE CSRS, "userInfo.username"},
        {CREATE CSRS ",\"userInfo\":{\"username\":\"" USER "\"}", "signerName"},
        {CREATE CSRS ",\"operation\":\"UPDATE\"", "given twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_THAT(!decode(body_of(cases[i][0])), "%s", cases[i][0]);
        EXPECT_MENTION(problem.text, cases[i][1]);
    }
    EXPECT(!decode(sample_review(SAMPLE_TOKEN)));
    EXPECT_MENTION(problem.text, "expected kind AdmissionReview");
}

TEST(a_uid_may_have_128_characters)
{
    EXPECT(decode(body_of(text_of("\"operation\":\"DELETE\",\"uid\":\"%s\"", repeated("u", 128)))));
    EXPECT(!admission.creates_csr && strlen(admission.uid) == 128);
    EXPECT(!decode(body_of(text_of("\"operation\":\"DELETE\",\"uid\":\"%s\"", repeated("u", 129)))));
}

TEST(every_reason_but_ok_denies_and_names_itself_even_for_the_longest_node)
{
    for (enum reason reason = 0; reason <= REASON_OK; reason++) {
        struct admission_answer answer = {reason, id_of(SAMPLE_ID), repeated("n", 253), false};
        struct buffer out = buffer_with_limit(4 * KIB);
        EXPECT(admission_encode(&admission, &answer, &out));
        if (reason == REASON_OK)
            EXPECT_MENTION(buffer_text(&out), "\"allowed\":true");
        else
            EXPECT_MENTION(buffer_text(&out), "\"allowed\":false");
        EXPECT_MENTION(buffer_text(&out), text_of("\"reason\":\"%s\"", reason_info(reason)->name));
        buffer_free(&out);
    }
}

static void deny_short_of_memory(void)
{
    const char *body = creation_by(USER, KUBELET_CLIENT_SIGNER);
    struct admission_answer answer = {REASON_NODE_TAKEN, id_of(SAMPLE_ID), "w-1", false};
    struct buffer out = buffer_with_limit(KIB);
    struct buffer whole = buffer_with_limit(KIB);
    faults_begin();
    bool decoded = decode(body);
    bool encoded = false;
    if (decoded)
        encoded = admission_encode(&admission, &answer, &out);
    bool struck = faults_end();
    EXPECT(encoded || struck);
    if (decoded)
        EXPECT_SPAN(admission_join_request(&admission).subject.common_name, "system:node:w-1");
    else
        EXPECT(problem.no_memory);
    EXPECT(admission_encode(&admission, &answer, &whole));
    if (encoded)
        EXPECT_TEXT(buffer_text(&out), buffer_text(&whole));
    buffer_free(&out);
    buffer_free(&whole);
}

TEST(short_of_memory_a_reply_is_whole_or_is_not_given)
{
    EXPECT(decode(creation_by(USER, KUBELET_CLIENT_SIGNER))); /* OpenSSL sets itself up at its first use. */
    fail_each_allocation("admission codec", HEAP_OWN | HEAP_OPENSSL, deny_short_of_memory);
}
