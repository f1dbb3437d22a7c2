#include "server/api/admission_review.h"

#include "cache/decode/csr.h"
#include "cache/decode/document.h"
#include "server/api/token_review.h"

#include <string.h>
#include <sys/param.h>

#define API_VERSION "admission.k8s.io/v1"
#define KIND "AdmissionReview"

enum {
    STATUS_FORBIDDEN = 403,
    STATUS_UNAVAILABLE = 503,
};

/* Returns how many bytes it kept. */
static size_t keep_start_of(char *out, size_t room, struct span text)
{
    size_t size = MIN(room, text.size);
    if (size > 0)
        memcpy(out, text.data, size);
    return size;
}

static bool admission_read_subject(struct admission *out, struct span request, struct problem *problem)
{
    struct csr_subject subject;
    struct buffer name = buffer_with_limit(REVIEW_BODY_LIMIT);
    bool ok = csr_read_subject(request, &subject, &name);
    if (ok) {
        out->subject_readable = subject.readable;
        out->common_name_count = subject.common_name_count;
        out->common_name_size = keep_start_of(out->common_name, sizeof out->common_name, subject.common_name);
    } else {
        problem_no_memory(problem);
    }
    buffer_free(&name);
    return ok;
}

static bool admission_read_csr(struct admission *out, const json_t *request, struct problem *problem)
{
    /* The object names a user too, but this is the one whom the API server authenticated. */
    struct span user_name = json_text(json_member(request, "userInfo"), "username");
    if (user_name.size == 0)
        return problem_set(problem, "expected a string in request.userInfo.username");
    const json_t *spec = json_member(json_member(request, "object"), "spec");
    struct span signer_name = json_text(spec, "signerName");
    if (signer_name.size == 0)
        return problem_set(problem, "expected a string in request.object.spec.signerName");

    out->creates_csr = true;
    out->user_name_size = keep_start_of(out->user_name, sizeof out->user_name, user_name);
    out->signer_name_size = keep_start_of(out->signer_name, sizeof out->signer_name, signer_name);
    return admission_read_subject(out, json_text(spec, "request"), problem);
}

static bool admission_read_request(struct admission *out, const json_t *request, struct problem *problem)
{
    struct span uid = json_text(request, "uid");
    if (uid.size == 0 || uid.size > ADMISSION_UID_LONGEST || !span_all(uid, is_visible_ascii))
        return problem_set(problem, "expected 1 to %d visible characters in request.uid",
                           ADMISSION_UID_LONGEST);
    memcpy(out->uid, uid.data, uid.size);
    out->dry_run = json_is_true(json_member(request, "dryRun"));

    /* A CSR's spec can't change once it has been created. */
    struct span operation = json_text(request, "operation");
    if (span_is(operation, "UPDATE") || span_is(operation, "DELETE") || span_is(operation, "CONNECT"))
        return true;
    if (!span_is(operation, "CREATE"))
        return problem_set(problem, "expected CREATE, UPDATE, DELETE or CONNECT in request.operation");

    const json_t *group = json_member(json_member(request, "resource"), "group");
    struct span resource = json_text(json_member(request, "resource"), "resource");
    if (!json_is_string(group) || resource.size == 0)
        return problem_set(problem, "expected a group and a resource in request.resource");
    if (!span_is(json_span(group), "certificates.k8s.io") || !span_is(resource, "certificatesigningrequests"))
        return true;
    return admission_read_csr(out, request, problem);
}

bool admission_decode(struct admission *out, struct span body, struct problem *problem)
{
    *out = (struct admission){0};
    struct document document;
    bool ok = false;
    if (!document_parse_json(&document, body, REVIEW_PARSE_BUDGET, problem))
        goto out;
    const json_t *root = document.root;
    if (!span_is(json_text(root, "apiVersion"), API_VERSION) || !span_is(json_text(root, "kind"), KIND)) {
        problem_set(problem, "expected kind " KIND ", with apiVersion " API_VERSION);
        goto out;
    }
    ok = admission_read_request(out, json_member(root, "request"), problem);
out:
    document_free(&document);
    return ok;
}

struct join_request admission_join_request(const struct admission *admission)
{
    return (struct join_request){
        .user_name = {admission->user_name, admission->user_name_size},
        .signer_name = {admission->signer_name, admission->signer_name_size},
        .subject = {.readable = admission->subject_readable,
                    .common_name_count = admission->common_name_count,
                    .common_name = {admission->common_name, admission->common_name_size}},
    };
}

bool admission_was_judged(const struct admission_answer *answer)
{
    return answer->reason != REASON_OK || answer->id != 0;
}

/* Whoever holds the token reads this. So it has nothing of the cache's fault, the policy's rules, the token's
 * pattern or the state of a Node. */
static void append_denial(struct buffer *out, const struct admission_answer *answer)
{
    const struct reason_info *reason = reason_info(answer->reason);
    const char *node = "NAME";
    if (answer->node)
        node = answer->node;
    buffer_printf(out, "%s: ", reason->name);
    switch (answer->reason) {
    case REASON_BAD_CSR:
        buffer_append_text(out, "the request must be PKCS #10 in PEM, with one common name: " NODE_USER_PREFIX
                                " and a valid node name");
        return;
    case REASON_NODE_NAME:
        buffer_printf(out, "this token is not for the node %s", node);
        break;
    case REASON_NODE_TAKEN:
        buffer_printf(out, "the node name %s is taken", node);
        break;
    case REASON_POLICY_NODE_NAME:
        buffer_printf(out, "policy does not let this token join as %s", node);
        break;
    default:
        if (reason->answer == ANSWER_FAILURE)
            buffer_append_text(out, "bootgate can't judge this request now; try again");
        else
            buffer_append_text(out, "this token can't be used to join");
        break;
    }
    if (answer->reason == REASON_NODE_NAME || answer->reason == REASON_NODE_TAKEN)
        buffer_append_text(out, ". Use another name, or ask an administrator for a token made with "
                                "`bootgate token new --node NAME`");
    else if (answer->id != 0)
        buffer_printf(out, ". An administrator can see why with `bootgate explain CLUSTER %s`",
                      token_id_format(answer->id).text);
}

static json_t *denial_status(enum reason reason, const char *message)
{
    if (reason_info(reason)->answer == ANSWER_FAILURE)
        return json_pack("{si ss ss}", "code", STATUS_UNAVAILABLE, "reason", "ServiceUnavailable", "message",
                         message);
    return json_pack("{si ss ss}", "code", STATUS_FORBIDDEN, "reason", "Forbidden", "message", message);
}

static bool response_add_denial(json_t *response, const struct admission_answer *answer)
{
    struct buffer message = buffer_with_limit(KIB);
    bool ok = false;
    if (answer->observed)
        buffer_append_text(&message, "bootgate would deny this but for --observe: ");
    append_denial(&message, answer);
    if (!buffer_ok(&message))
        goto out;
    const char *text = buffer_text(&message);
    if (answer->observed)
        ok = json_object_set_new(response, "warnings", json_pack("[s]", text)) == 0;
    else
        ok = json_object_set_new(response, "status", denial_status(answer->reason, text)) == 0;
out:
    buffer_free(&message);
    return ok;
}

/* The API server writes these to its audit log, with the webhook's name in front of each key. */
static bool response_add_annotations(json_t *response, const struct admission_answer *answer)
{
    struct token_id_text id_text;
    const char *id = NULL;
    if (answer->id != 0) {
        id_text = token_id_format(answer->id);
        id = id_text.text;
    }
    const char *observe = NULL;
    if (answer->observed)
        observe = "true";
    json_t *annotations = json_pack("{ss}", "reason", reason_info(answer->reason)->name);
    if (json_object_set_new(response, "auditAnnotations", annotations) != 0)
        return false;
    const char *const optional[][2] = {{"token-id", id}, {"node", answer->node}, {"observe", observe}};
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        if (!optional[i][1])
            continue;
        if (json_object_set_new(annotations, optional[i][0], json_string(optional[i][1])) != 0)
            return false;
    }
    return true;
}

bool admission_encode(const struct admission *admission, const struct admission_answer *answer,
                      struct buffer *out)
{
    bool allowed = answer->reason == REASON_OK || answer->observed;
    json_t *reply = json_pack("{ss ss s{ss sb}}", "apiVersion", API_VERSION, "kind", KIND, "response", "uid",
                              admission->uid, "allowed", allowed);
    if (!reply)
        return false;
    json_t *response = json_object_get(reply, "response");
    bool complete = true;
    if (admission_was_judged(answer))
        complete = response_add_annotations(response, answer);
    if (complete && answer->reason != REASON_OK)
        complete = response_add_denial(response, answer);
    if (complete) {
        json_append(out, reply, JSON_COMPACT);
        buffer_append_text(out, "\n");
    }
    json_decref(reply);
    return complete && buffer_ok(out);
}
