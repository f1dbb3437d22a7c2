/* An AdmissionReview, through to its reply: what the codec keeps is judged as the whole body would be. */
#include "cache/decode/csr.h"
#include "cache/decode/tree.h"
#include "server/api/admission_review.h"

#include "fuzz.h"

static struct lookup lookup_seed_token(void *context, token_id id)
{
    const struct secret *seed = context;
    if (id == seed->id)
        return (struct lookup){.outcome = LOOKUP_FOUND, .secret = seed};
    return (struct lookup){.outcome = LOOKUP_NOT_FOUND};
}

static struct join_verdict judge_as_new_node(const struct join_request *request)
{
    struct authenticator authenticator = {.lister = {lookup_seed_token, &seed_record()->facts}};
    return join_judge(&authenticator, request, &(struct node){.outcome = NODE_NOT_FOUND},
                      (struct instant){0});
}

static void require_same_verdict(const json_t *request, const struct join_verdict *verdict)
{
    const json_t *spec = json_object_get(json_object_get(request, "object"), "spec");
    struct join_request whole = {.user_name = json_text(json_object_get(request, "userInfo"), "username"),
                                 .signer_name = json_text(spec, "signerName")};
    struct buffer name = buffer_with_limit(MIB);
    REQUIRE(csr_read_subject(json_text(spec, "request"), &whole.subject, &name));
    struct join_verdict expected = judge_as_new_node(&whole);
    REQUIRE(expected.reason == verdict->reason && expected.id == verdict->id);
    REQUIRE(span_equal(expected.node_name, verdict->node_name));
    buffer_free(&name);
}

static void check_admission_reply(const struct admission *admission, const json_t *request,
                                  const struct admission_answer *answer)
{
    struct buffer reply = buffer_with_limit(MIB);
    REQUIRE(admission_encode(admission, answer, &reply));
    json_t *json = json_loadb(reply.data, reply.size, JSON_REJECT_DUPLICATES, NULL);
    const json_t *response = json_object_get(json, "response");
    bool denied = answer->reason != REASON_OK;
    REQUIRE(json_equal(json_object_get(response, "uid"), json_object_get(request, "uid")));
    REQUIRE(json_object_get(response, "allowed") == json_boolean(!denied || answer->observed));
    REQUIRE((json_object_get(response, "warnings") != NULL) == (denied && answer->observed));
    json_decref(json);
    buffer_free(&reply);
}

void fuzz_one(struct span input)
{
    struct admission admission;
    struct problem problem = {0};
    if (!admission_decode(&admission, input, &problem)) {
        require_explained(&problem, input);
        return;
    }
    json_t *root = json_loadb(input.data, input.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *request = json_object_get(root, "request");
    const json_t *resource = json_object_get(request, "resource");
    REQUIRE(admission.creates_csr ==
            (span_is(json_text(request, "operation"), "CREATE") &&
             span_is(json_text(resource, "group"), "certificates.k8s.io") &&
             span_is(json_text(resource, "resource"), "certificatesigningrequests")));
    struct join_request kept = admission_join_request(&admission);
    struct join_verdict verdict = judge_as_new_node(&kept);
    if (admission.creates_csr)
        require_same_verdict(request, &verdict);
    check_admission_reply(&admission, request,
                          &(struct admission_answer){verdict.reason, verdict.id, NULL, false});
    check_admission_reply(&admission, request,
                          &(struct admission_answer){verdict.reason, verdict.id, "n", true});
    json_decref(root);
}
