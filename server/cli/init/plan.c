#include "server/cli/init/plan.h"

#include "auth/base/printable.h"
#include "cache/kube/kubeconfig.h"
#include "cache/kube/url.h"
#include "cache/store/cluster.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CLUSTERS_LIMIT (64 * MIB)

struct plan plan_empty(void)
{
    return (struct plan){.folder.lock = -1, .clusters = buffer_with_limit(CLUSTERS_LIMIT)};
}

void plan_free(struct plan *plan)
{
    pair_free(&plan->authority);
    buffer_free(&plan->clusters);
    folder_close(&plan->folder);
}

size_t plan_cluster_count(const struct plan *plan)
{
    return plan->clusters.size / sizeof(struct cluster_name);
}

const char *plan_cluster(const struct plan *plan, size_t index)
{
    return plan->clusters.data + index * sizeof(struct cluster_name);
}

bool plan_add_cluster(struct plan *plan, struct span name, struct problem *problem)
{
    if (!cluster_name_valid(name))
        return problem_set(problem, "\"%s\" is not a cluster's name: " CLUSTER_NAME_RULE,
                           excerpt_of(name).text);
    if (name.size > NAME_MAX)
        return problem_set(problem, "the name is also a folder's, so it can be %d characters at most",
                           NAME_MAX);
    for (size_t i = 0; i < plan_cluster_count(plan); i++)
        if (span_is(name, plan_cluster(plan, i)))
            return true;
    struct cluster_name entry = {0};
    memcpy(entry.text, name.data, name.size);
    buffer_append(&plan->clusters, &entry, sizeof entry);
    if (!buffer_ok(&plan->clusters))
        return problem_no_memory(problem);
    return true;
}

struct path server_address_format(const struct server_address *address)
{
    return path_format("%s:%u", host_with_brackets(span_of(address->host.text)).text, address->port);
}

struct path server_address_url(const struct server_address *address, const char *cluster, const char *route)
{
    return path_format("https://%s/clusters/%s/%s", server_address_format(address).text, cluster, route);
}

static bool has_certificate_or_key(const struct folder *folder, const char *stem)
{
    if (folder_has(folder, stem, ".crt"))
        return true;
    return folder_has(folder, stem, ".key");
}

/* A new CA would not match the certificates that an earlier run issued. */
static bool may_create_authority(const struct plan *plan)
{
    if (plan->renew)
        return false;
    if (folder_has(&plan->folder, "server", ".crt"))
        return false;
    if (folder_has(&plan->folder, "operator", ".crt"))
        return false;
    return !folder_has(&plan->folder, "clusters", "");
}

static bool read_authority(struct plan *plan, struct problem *problem)
{
    const struct folder *folder = &plan->folder;
    if (!has_certificate_or_key(folder, "ca")) {
        if (may_create_authority(plan))
            return true;
        return problem_set(problem, "%s holds no CA; put ca.crt and ca.key back, or start in a new folder",
                           folder->path);
    }
    if (!folder_read_pair(folder, "ca", &plan->authority, problem))
        return false;
    if (!plan->authority.key)
        return problem_set(problem, "%s/ca.key is missing; put it back for this run", folder->path);
    if (!pair_check(&plan->authority, &plan->authority, problem))
        return problem_set(problem, "%s/ca.crt: %s; start in a new folder", folder->path, problem->text);
    return true;
}

static int entry_has_cluster_name(const struct dirent *entry)
{
    return cluster_name_valid(span_of(entry->d_name));
}

static bool add_existing_clusters(struct plan *plan, struct problem *problem)
{
    struct path path = path_format("%s/clusters", plan->folder.path);
    struct dirent **entries = NULL;
    int count = scandir(path.text, &entries, entry_has_cluster_name, alphasort);
    if (count < 0 && errno == ENOENT)
        return true;
    if (count < 0)
        return problem_set(problem, "%s: %m", path.text);

    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        const char *name = entries[i]->d_name;
        if (is_folder(path_format("%s/%s", path.text, name).text))
            ok = plan_add_cluster(plan, span_of(name), problem);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free((void *)entries);
    return ok;
}

static bool choose_clusters(struct plan *plan, struct problem *problem)
{
    plan->named_clusters = plan_cluster_count(plan);
    if (plan->named_clusters == 0)
        plan->named_clusters = 1;
    if (!add_existing_clusters(plan, problem))
        return false;
    if (plan_cluster_count(plan) == 0)
        return plan_add_cluster(plan, SPAN(DEFAULT_CLUSTER), problem);
    return true;
}

/* The key may be missing, because its owner may have moved it to where it is used. */
static bool check_existing_leaf(const struct plan *plan, const char *stem, struct problem *problem)
{
    if (!has_certificate_or_key(&plan->folder, stem))
        return true;

    bool ok = false;
    struct pair pair;
    if (!folder_read_pair(&plan->folder, stem, &pair, problem))
        goto out;
    if (!plan->authority.key) {
        problem_set(problem, "%s/%s.crt has no CA beside it", plan->folder.path, stem);
        goto out;
    }
    if (!pair_check(&pair, &plan->authority, problem)) {
        problem_locate(problem, path_format("%s/%s.crt", plan->folder.path, stem).text);
        goto out;
    }
    ok = true;
out:
    pair_free(&pair);
    if (!ok)
        problem_set(problem, "%s; --renew reissues it", problem->text);
    return ok;
}

static bool check_existing_leaves(const struct plan *plan, struct problem *problem)
{
    /* A renewal replaces them all, whatever state they are in. */
    if (plan->renew)
        return true;
    if (!check_existing_leaf(plan, "server", problem))
        return false;
    if (!check_existing_leaf(plan, "operator", problem))
        return false;
    for (size_t i = 0; i < plan_cluster_count(plan); i++) {
        struct path stem = path_format("clusters/%s/client", plan_cluster(plan, i));
        if (!check_existing_leaf(plan, stem.text, problem))
            return false;
    }
    return true;
}

static bool add_certified_host(void *hosts, int type, struct span name, struct problem *problem)
{
    if (type == GEN_URI)
        return true;
    return hosts_add(hosts, name, problem);
}

static bool read_certified_hosts(const struct plan *plan, struct hosts *out, struct problem *problem)
{
    bool ok = false;
    struct path path = path_format("%s/server.crt", plan->folder.path);
    struct buffer pem = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    X509 *certificate = NULL;
    if (!file_read(NULL, path.text, &pem, problem))
        goto out;
    certificate = pem_read_leaf(buffer_span(&pem), problem);
    if (!certificate) {
        problem_set(problem, "%s is not a certificate; delete it and server.key, and give --host", path.text);
        goto out;
    }
    if (!certificate_each_name(certificate, add_certified_host, out, problem)) {
        problem_locate(problem, path.text);
        goto out;
    }
    ok = true;
out:
    X509_free(certificate);
    buffer_free(&pem);
    return ok;
}

/* Even a renewal keeps every name in server.crt, because a deployed kubeconfig may use it. */
static bool keep_certified_hosts(struct plan *plan, struct problem *problem)
{
    if (!folder_has(&plan->folder, "server", ".crt"))
        return true;
    struct hosts certified = {0};
    if (!read_certified_hosts(plan, &certified, problem))
        return false;
    if (!plan->renew) {
        for (size_t i = 0; i < plan->hosts.count; i++) {
            if (!hosts_contain(&certified, &plan->hosts.items[i]))
                return problem_set(problem, "%s/server.crt does not name %s; add --renew to reissue it",
                                   plan->folder.path, plan->hosts.items[i].text);
        }
    }
    for (size_t i = 0; i < certified.count; i++) {
        if (!hosts_add(&plan->hosts, span_of(certified.items[i].text), problem))
            return false;
    }
    return true;
}

static bool choose_hosts(struct plan *plan, struct problem *problem)
{
    if (!keep_certified_hosts(plan, problem))
        return false;
    if (plan->hosts.count == 0)
        return problem_set(problem, "%s has no server.crt to take names from; give --host",
                           plan->folder.path);
    if (!hosts_add(&plan->hosts, SPAN("localhost"), problem))
        return false;
    return hosts_add(&plan->hosts, SPAN("127.0.0.1"), problem);
}

/* Returns false unless the cluster's kubeconfig loads and calls a host that the certificate names. That is no
 * error, because the address only serves as a default for new files. */
static bool read_kubeconfig_address(const struct plan *plan, const char *cluster, struct server_address *out)
{
    struct problem ignored;
    struct path path = path_format("%s/clusters/%s/webhook.kubeconfig", plan->folder.path, cluster);
    struct endpoint *endpoint = kubeconfig_load(NULL, path.text, &ignored);
    if (!endpoint)
        return false;

    bool ok = false;
    struct url url;
    uint64_t number;
    if (!url_split(&endpoint->server, 0, &url))
        goto out;
    if (!span_to_number(span_of(url.port), UINT16_MAX, &number))
        goto out;
    if (!host_parse(span_of(url.host), &out->host, &ignored))
        goto out;
    if (!hosts_contain(&plan->hosts, &out->host))
        goto out;
    out->port = (unsigned)number;
    ok = true;
out:
    url_free(&url);
    endpoint_free(endpoint);
    return ok;
}

struct server_address plan_cluster_address(const struct plan *plan, const char *cluster)
{
    struct server_address existing;
    if (read_kubeconfig_address(plan, cluster, &existing))
        return existing;
    return plan->address;
}

/* Unless the flags say otherwise, new kubeconfigs call the same address as the first existing one. */
static void choose_address(struct plan *plan, bool host_given)
{
    unsigned port = INIT_DEFAULT_PORT;
    plan->address.host = plan->hosts.items[0];
    for (size_t i = 0; i < plan_cluster_count(plan); i++) {
        struct server_address existing;
        if (!read_kubeconfig_address(plan, plan_cluster(plan, i), &existing))
            continue;
        port = existing.port;
        if (!host_given)
            plan->address.host = existing.host;
        break;
    }
    if (plan->address.port == 0)
        plan->address.port = port;
}

bool plan_read_folder(struct plan *plan, struct problem *problem)
{
    bool host_given = plan->hosts.count > 0;
    if (!read_authority(plan, problem))
        return false;
    if (!choose_clusters(plan, problem))
        return false;
    if (!check_existing_leaves(plan, problem))
        return false;
    if (!choose_hosts(plan, problem))
        return false;
    choose_address(plan, host_given);
    return true;
}
