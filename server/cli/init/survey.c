#include "server/cli/init/plan.h"

#include "cache/kube/kubeconfig.h"
#include "cache/store/cluster.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

static bool read_authority(struct plan *plan, struct problem *problem)
{
    const struct folder *folder = &plan->folder;
    if (!folder_has(folder, "ca", ".crt") && !folder_has(folder, "ca", ".key")) {
        if (plan->renew || folder_has(folder, "server", ".crt") || folder_has(folder, "operator", ".crt") ||
            folder_has(folder, "clusters", ""))
            return problem_set(problem,
                               "%s holds no CA; put ca.crt and ca.key back, or start in a new folder",
                               folder->path);
        return true;
    }
    if (!folder_read_pair(folder, "ca", &plan->authority, problem))
        return false;
    if (!plan->authority.key)
        return problem_set(problem, "%s/ca.key is missing; put it back for this run", folder->path);
    return pair_check(&plan->authority, &plan->authority, problem) ||
           problem_set(problem, "%s/ca.crt: %s; start in a new folder", folder->path, problem->text);
}

static int is_cluster_name(const struct dirent *entry)
{
    return cluster_name_valid(span_of(entry->d_name));
}

static bool find_clusters(struct plan *plan, struct problem *problem)
{
    struct path path = path_format("%s/clusters", plan->folder.path);
    struct dirent **entries = NULL;
    int count = scandir(path.text, &entries, is_cluster_name, alphasort);
    bool ok = count >= 0 || errno == ENOENT || problem_set(problem, "%s: %m", path.text);
    plan->named_clusters = plan_cluster_count(plan) > 0 ? plan_cluster_count(plan) : 1;
    for (int i = 0; i < count; i++) {
        if (ok && is_folder(path_format("%s/%s", path.text, entries[i]->d_name).text))
            ok = plan_add_cluster(plan, span_of(entries[i]->d_name), problem);
        free(entries[i]);
    }
    free((void *)entries);
    if (ok && plan_cluster_count(plan) == 0)
        ok = plan_add_cluster(plan, SPAN(DEFAULT_CLUSTER), problem);
    return ok;
}

/* A certificate may have no key beside it: its owner may have taken that away. */
static bool check_leaf(const struct plan *plan, const char *stem, struct problem *problem)
{
    if (plan->renew || (!folder_has(&plan->folder, stem, ".crt") && !folder_has(&plan->folder, stem, ".key")))
        return true;
    struct pair pair;
    bool ok = folder_read_pair(&plan->folder, stem, &pair, problem);
    if (ok && !plan->authority.key)
        ok = problem_set(problem, "%s/%s.crt has no CA beside it", plan->folder.path, stem);
    else if (ok && !pair_check(&pair, &plan->authority, problem))
        ok = problem_locate(problem, path_format("%s/%s.crt", plan->folder.path, stem).text);
    pair_free(&pair);
    return ok || problem_set(problem, "%s; --renew reissues it", problem->text);
}

static bool check_leaves(const struct plan *plan, struct problem *problem)
{
    bool ok = check_leaf(plan, "server", problem) && check_leaf(plan, "operator", problem);
    for (size_t i = 0; ok && i < plan_cluster_count(plan); i++)
        ok = check_leaf(plan, path_format("clusters/%s/client", plan_cluster(plan, i)).text, problem);
    return ok;
}

static bool add_certified_host(void *hosts, int type, struct span name, struct problem *problem)
{
    return type == GEN_URI || hosts_add(hosts, name, problem);
}

static bool read_certified_hosts(const struct plan *plan, struct hosts *out, struct problem *problem)
{
    struct path path = path_format("%s/server.crt", plan->folder.path);
    struct buffer pem = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    bool ok = file_read(NULL, path.text, &pem, problem);
    X509 *certificate = ok ? pem_read_leaf(buffer_span(&pem), problem) : NULL;
    if (ok && !certificate)
        ok = problem_set(problem, "%s is not a certificate; delete it and server.key, and give --host",
                         path.text);
    if (ok && !certificate_each_name(certificate, add_certified_host, out, problem))
        ok = problem_locate(problem, path.text);
    X509_free(certificate);
    buffer_free(&pem);
    return ok;
}

/* A renewal keeps every name, since some kubeconfig out there may use it. */
static bool settle_hosts(struct plan *plan, struct problem *problem)
{
    struct hosts certified = {0};
    bool exists = folder_has(&plan->folder, "server", ".crt");
    if (exists && !read_certified_hosts(plan, &certified, problem))
        return false;
    for (size_t i = 0; exists && !plan->renew && i < plan->hosts.count; i++)
        if (!hosts_contain(&certified, &plan->hosts.items[i]))
            return problem_set(problem, "%s/server.crt does not name %s; add --renew to reissue it",
                               plan->folder.path, plan->hosts.items[i].text);
    for (size_t i = 0; i < certified.count; i++)
        if (!hosts_add(&plan->hosts, span_of(certified.items[i].text), problem))
            return false;
    if (plan->hosts.count == 0)
        return problem_set(problem, "%s has no server.crt to take names from; give --host",
                           plan->folder.path);
    return hosts_add(&plan->hosts, SPAN("localhost"), problem) &&
           hosts_add(&plan->hosts, SPAN("127.0.0.1"), problem);
}

/* Whether the cluster has a kubeconfig that works, and calls a host that the certificate names. */
static bool read_address(const struct plan *plan, const char *cluster, struct host *host, unsigned *port)
{
    struct problem unused;
    struct path path = path_format("%s/clusters/%s/webhook.kubeconfig", plan->folder.path, cluster);
    struct endpoint *endpoint = kubeconfig_load(NULL, path.text, &unused);
    CURLU *url = curl_url();
    char *host_text = NULL;
    char *port_text = NULL;
    bool ok = endpoint && url &&
              curl_url_set(url, CURLUPART_URL, buffer_text(&endpoint->server), 0) == CURLUE_OK &&
              curl_url_get(url, CURLUPART_HOST, &host_text, 0) == CURLUE_OK &&
              curl_url_get(url, CURLUPART_PORT, &port_text, CURLU_DEFAULT_PORT) == CURLUE_OK &&
              host_parse(span_of(host_text), host, &unused) && hosts_contain(&plan->hosts, host);
    *port = ok ? (unsigned)strtoul(port_text, NULL, 10) : 0;
    curl_free(port_text);
    curl_free(host_text);
    curl_url_cleanup(url);
    endpoint_free(endpoint);
    return ok;
}

static void settle_address(struct plan *plan, bool host_given)
{
    struct host host;
    unsigned port = 0;
    bool found = false;
    for (size_t i = 0; !found && i < plan_cluster_count(plan); i++)
        found = read_address(plan, plan_cluster(plan, i), &host, &port);
    plan->host = found && !host_given ? host : plan->hosts.items[0];
    if (plan->port == 0)
        plan->port = found ? port : INIT_DEFAULT_PORT;
}

bool plan_survey(struct plan *plan, struct problem *problem)
{
    bool host_given = plan->hosts.count > 0;
    if (!read_authority(plan, problem) || !find_clusters(plan, problem) || !check_leaves(plan, problem) ||
        !settle_hosts(plan, problem))
        return false;
    settle_address(plan, host_given);
    return true;
}
