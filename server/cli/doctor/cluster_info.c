/* Checks that the cluster-info ConfigMap is public and signed for each token, as `kubeadm join` needs. */
#include "server/cli/doctor/checks.h"

#include "auth/token.h"

#include <stdio.h>
#include <string.h>

#define CHECK "cluster-info"
#define CLUSTER_INFO "/api/v1/namespaces/kube-public/configmaps/cluster-info"
#define SIGNATURE_PREFIX "jws-kubeconfig-"

static void report_signatures(struct report *report, const json_t *data, const struct buffer *signable)
{
    size_t count = signable->size / sizeof(token_id);
    size_t missing = 0;
    token_id example = 0;
    for (size_t i = 0; i < count; i++) {
        token_id id;
        memcpy(&id, signable->data + i * sizeof id, sizeof id);
        char key[sizeof SIGNATURE_PREFIX + TOKEN_ID_LENGTH];
        (void)snprintf(key, sizeof key, SIGNATURE_PREFIX "%s", token_id_format(id).text);
        if (json_text(data, key).size == 0) {
            missing++;
            example = id;
        }
    }
    if (missing > 0)
        report_trouble(
            report, GRADE_FAIL, CHECK,
            "`kubeadm join` stops there, before any review. Check that kube-controller-manager is running,\n"
            "with bootstrapsigner among its --controllers.",
            "not signed for %zu of %zu signing tokens, such as %s", missing, count,
            token_id_format(example).text);
    else if (count > 0)
        report_ok(report, CHECK, "signed for every signing token");
    else
        report_trouble(report, GRADE_UNKNOWN, CHECK,
                       "Make a token with `bootgate token new`, and run this again.",
                       "there is no current token to sign it with");
}

/* A joining node reads cluster-info with no credentials, so this does too. */
static bool fetch_cluster_info(struct client *client, struct endpoint *anonymous,
                               const struct endpoint *endpoint, struct problem *problem)
{
    if (!anonymous)
        return problem_no_memory(problem);
    if (!derive_endpoint(anonymous, endpoint, buffer_span(&endpoint->server), false, problem))
        return false;
    if (!client_open(client, anonymous, problem))
        return false;
    return client_request(client, CLUSTER_INFO, NULL, problem);
}

void check_cluster_info(struct report *report, const struct endpoint *endpoint, const struct buffer *signable)
{
    struct problem problem;
    struct client client = {0};
    struct endpoint *anonymous = endpoint_create();
    if (!fetch_cluster_info(&client, anonymous, endpoint, &problem))
        report_trouble(report, GRADE_UNKNOWN, CHECK, UNEXPECTED_REPLY, "%s", problem.text);
    else if (client.status != 200)
        report_trouble(report, GRADE_WARN, CHECK,
                       "`kubeadm join --token` needs it, and `kubeadm init phase bootstrap-token` makes it.\n"
                       "Nodes that are given a kubeconfig or a discovery file don't.",
                       "missing, or closed to anonymous callers (HTTP %ld)", client.status);
    else if (!signable)
        report_trouble(report, GRADE_UNKNOWN, CHECK, "Fix the list first.",
                       "the tokens to look for are not known");
    else
        report_signatures(report, json_member(client.json.root, "data"), signable);
    client_close(&client);
    endpoint_free(anonymous);
}
