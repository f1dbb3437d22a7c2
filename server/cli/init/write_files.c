/* Writes the files that the folder lacks. A renewal also replaces every certificate but the CA's. */
#include "cache/files/file_set.h"
#include "server/cli/init/join_gate.h"
#include "server/tls/identity.h"

static bool write_authority(struct plan *plan, struct buffer *report, struct problem *problem)
{
    if (plan->authority.key)
        return true;
    if (!pair_issue_authority(&plan->authority, problem))
        return false;
    if (!folder_write_pair(&plan->folder, "ca", &plan->authority, problem))
        return false;
    buffer_append_text(report, "  ca.crt, ca.key\n");
    return true;
}

/* Issues a client certificate for the identity, or the server's certificate if identity is NULL. */
static bool write_leaf(const struct plan *plan, const char *stem, const char *identity, struct buffer *report,
                       struct problem *problem)
{
    if (!plan->renew && folder_has(&plan->folder, stem, ".crt"))
        return true;
    struct pair pair;
    bool ok;
    if (identity)
        ok = pair_issue_client(&pair, &plan->authority, identity, problem);
    else
        ok = pair_issue_server(&pair, &plan->authority, &plan->hosts, problem);
    if (ok)
        ok = folder_write_pair(&plan->folder, stem, &pair, problem);
    pair_free(&pair);
    if (ok)
        buffer_printf(report, "  %s.crt, %s.key\n", stem, stem);
    return ok;
}

static bool write_authority_copy(const struct plan *plan, const char *cluster, struct buffer *report,
                                 struct problem *problem)
{
    struct path stem = path_format("clusters/%s/ca", cluster);
    if (folder_has(&plan->folder, stem.text, ".crt"))
        return true;
    if (!folder_write_certificate(&plan->folder, stem.text, &plan->authority, problem))
        return false;
    buffer_printf(report, "  %s.crt\n", stem.text);
    return true;
}

/* Credentials are named by path and not inlined, because kube-apiserver reloads such files when they change.
 * Neither a host nor a cluster's name can hold a character that is special in quoted YAML. */
static bool write_kubeconfig(const struct plan *plan, const char *cluster, struct buffer *report,
                             struct problem *problem)
{
    struct path stem = path_format("clusters/%s/webhook", cluster);
    if (folder_has(&plan->folder, stem.text, ".kubeconfig"))
        return true;
    struct path url = server_address_url(&plan->address, cluster, "authenticate");
    struct path text = path_format("apiVersion: v1\n"
                                   "kind: Config\n"
                                   "clusters:\n"
                                   "  - name: bootgate\n"
                                   "    cluster:\n"
                                   "      server: \"%s\"\n"
                                   "      certificate-authority: ca.crt\n"
                                   "users:\n"
                                   "  - name: kube-apiserver\n"
                                   "    user:\n"
                                   "      client-certificate: client.crt\n"
                                   "      client-key: client.key\n"
                                   "contexts:\n"
                                   "  - name: bootgate\n"
                                   "    context: {cluster: bootgate, user: kube-apiserver}\n"
                                   "current-context: bootgate\n",
                                   url.text);
    if (!folder_write(&plan->folder, stem.text, ".kubeconfig", span_of(text.text), problem))
        return false;
    buffer_printf(report, "  %s.kubeconfig, which calls %s\n", stem.text, url.text);
    return true;
}

/* Writes the text unless the cluster has that file already, and frees it either way. */
static bool write_cluster_file(const struct plan *plan, const char *cluster, const char *name,
                               struct buffer *text, struct buffer *report, struct problem *problem)
{
    bool ok = false;
    struct path path = path_format("clusters/%s/%s", cluster, name);
    if (!buffer_ok(text)) {
        problem_no_memory(problem);
        goto out;
    }
    if (!folder_has(&plan->folder, path.text, "")) {
        if (!folder_write(&plan->folder, path.text, "", buffer_span(text), problem))
            goto out;
        buffer_printf(report, "  %s\n", path.text);
    }
    ok = true;
out:
    buffer_free(text);
    return ok;
}

static bool write_join_gate_files(const struct plan *plan, const char *cluster, struct buffer *report,
                                  struct problem *problem)
{
    struct server_address address = plan_cluster_address(plan, cluster);
    struct buffer kubeconfig = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    append_admission_kubeconfig(&address, &kubeconfig);
    if (!write_cluster_file(plan, cluster, ADMISSION_KUBECONFIG, &kubeconfig, report, problem))
        return false;

    struct buffer admission = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    append_admission_configuration(plan, &admission);
    if (!write_cluster_file(plan, cluster, ADMISSION_CONFIGURATION, &admission, report, problem))
        return false;

    struct buffer ca = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    bool ok = pair_encode_certificate(&plan->authority, &ca, problem);
    if (ok) {
        struct buffer webhook = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
        append_webhook_configuration(&address, cluster, buffer_span(&ca), &webhook);
        ok = write_cluster_file(plan, cluster, WEBHOOK_CONFIGURATION, &webhook, report, problem);
    }
    buffer_free(&ca);
    return ok;
}

static bool write_cluster_files(const struct plan *plan, const char *cluster, struct buffer *report,
                                struct problem *problem)
{
    struct path stem = path_format("clusters/%s/client", cluster);
    struct path identity = path_format(IDENTITY_CLUSTERS "%s", cluster);
    if (!write_leaf(plan, stem.text, identity.text, report, problem))
        return false;
    if (!write_authority_copy(plan, cluster, report, problem))
        return false;
    if (!write_kubeconfig(plan, cluster, report, problem))
        return false;
    return write_join_gate_files(plan, cluster, report, problem);
}

bool plan_write_files(struct plan *plan, struct buffer *report, struct problem *problem)
{
    if (!write_authority(plan, report, problem))
        return false;
    if (!write_leaf(plan, "server", NULL, report, problem))
        return false;
    if (!write_leaf(plan, "operator", IDENTITY_OPERATOR, report, problem))
        return false;
    for (size_t i = 0; i < plan_cluster_count(plan); i++) {
        if (!write_cluster_files(plan, plan_cluster(plan, i), report, problem))
            return false;
    }
    return true;
}
