#include "server/cli/query/replicas.h"

#include "cache/files/file_set.h"
#include "server/cli/certificate.h"
#include "server/tls/identity.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Half of a token's secret. */
    SHORTEST_SUSPECT_RUN = TOKEN_SECRET_LENGTH / 2,
};

/* Reads the file that the flag names, or else the file of this name in --dir, or else nothing. */
static bool read_credential_file(const struct arguments *arguments, size_t flag, const char *name,
                                 struct buffer *out, struct problem *problem)
{
    const char *path = argument(arguments, flag);
    char joined[PATH_MAX + NAME_MAX];
    if (!path) {
        const char *folder = argument(arguments, QUERY_FLAG_DIR);
        if (!folder)
            return true;
        (void)snprintf(joined, sizeof joined, "%s/%s", folder, name);
        path = joined;
        flag = QUERY_FLAG_DIR;
    }
    if (!file_read(NULL, path, out, problem))
        return argument_blame(arguments, flag, problem);
    return true;
}

static bool open_replica(struct replicas *replicas, const struct arguments *arguments, const char *url,
                         struct problem *problem)
{
    if (replicas->count == MOST_REPLICAS)
        return problem_set(problem, "--server: at most %d can be given", MOST_REPLICAS);
    struct endpoint *endpoint = endpoint_create();
    if (!endpoint)
        return problem_no_memory(problem);
    struct replica *replica = &replicas->all[replicas->count++];
    replica->endpoint = endpoint;
    replica->url = url;
    buffer_append_text(&endpoint->server, url);
    if (!read_credential_file(arguments, QUERY_FLAG_CA, "ca.crt", &endpoint->ca, problem))
        return false;
    if (!read_credential_file(arguments, QUERY_FLAG_CERT, "operator.crt", &endpoint->certificate, problem))
        return false;
    if (!read_credential_file(arguments, QUERY_FLAG_KEY, "operator.key", &endpoint->key, problem))
        return false;
    if (!endpoint_check(endpoint, problem))
        return false;
    replicas->has_certificate = endpoint->certificate.size > 0;
    return client_open(&replica->client, endpoint, problem);
}

static const char *default_server(const struct arguments *arguments)
{
    if (argument(arguments, QUERY_FLAG_DIR) || argument(arguments, QUERY_FLAG_CERT))
        return DEFAULT_TLS_SERVER;
    return DEFAULT_SERVER;
}

static bool open_replicas(struct replicas *replicas, const struct arguments *arguments,
                          struct problem *problem)
{
    size_t cursor = 0;
    const char *url = argument_next(arguments, QUERY_FLAG_SERVER, &cursor);
    if (!url)
        return open_replica(replicas, arguments, default_server(arguments), problem);
    while (url) {
        if (!open_replica(replicas, arguments, url, problem))
            return false;
        url = argument_next(arguments, QUERY_FLAG_SERVER, &cursor);
    }
    return true;
}

static bool check_query_usage(const struct arguments *arguments, const char *cluster, struct problem *problem)
{
    const char *output = argument(arguments, QUERY_FLAG_OUTPUT);
    if (output && strcmp(output, "json") != 0)
        return problem_set(problem, "--output: the only format is json");
    bool has_certificate = argument(arguments, QUERY_FLAG_CERT) != NULL;
    bool has_key = argument(arguments, QUERY_FLAG_KEY) != NULL;
    if (has_certificate != has_key)
        return problem_set(problem, "give --cert-file and --key-file together");
    if (cluster && !cluster_name_valid(span_of(cluster)))
        return problem_set(problem, "CLUSTER: " CLUSTER_NAME_RULE);
    return true;
}

/* A token is also a valid cluster name, even where it is mistyped, cut short or in k3s's form. */
static bool name_may_hold_secret(const char *name)
{
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        struct span rest = span_of(dot + 1);
        if (span_take_while(&rest, is_letter_or_digit).size >= SHORTEST_SUSPECT_RUN)
            return true;
    }
    return false;
}

static bool keep_cluster_identity(void *context, int type, struct span name, struct problem *problem)
{
    (void)problem;
    struct identity identity = identity_parse(name);
    if (type == GEN_URI && identity.role == ROLE_CLUSTER)
        *(struct identity *)context = identity;
    return true;
}

/* Leaves the identity alone unless the client certificate is a cluster's. */
static bool read_cluster_identity(const struct replicas *replicas, struct identity *identity,
                                  struct problem *problem)
{
    if (!replicas->has_certificate)
        return true;
    X509 *leaf = pem_read_leaf(buffer_span(&replicas->all[0].endpoint->certificate), problem);
    if (!leaf)
        return false;
    bool ok = certificate_each_name(leaf, keep_cluster_identity, identity, problem);
    X509_free(leaf);
    return ok;
}

/* Finds whether a cluster has the name, without sending the name anywhere. */
static bool find_cluster_privately(struct replicas *replicas, const char *name, bool *found,
                                   struct problem *problem)
{
    struct identity own = {0};
    if (!read_cluster_identity(replicas, &own, problem))
        return false;
    /* A cluster's certificate may not list the clusters, and may ask about no other. */
    if (own.role == ROLE_CLUSTER) {
        *found = strcmp(identity_cluster(&own), name) == 0;
        return true;
    }
    json_t *names = json_array();
    bool listed = replicas_list_clusters(replicas, names);
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (span_is(json_span(json_array_get(names, i)), name))
            *found = true;
    }
    json_decref(names);
    if (!listed)
        return problem_no_memory(problem);
    return true;
}

static enum outcome check_name_is_no_token(struct replicas *replicas, const char *name,
                                           struct problem *problem)
{
    if (!name || !name_may_hold_secret(name))
        return OUTCOME_OK;
    bool found = false;
    if (!find_cluster_privately(replicas, name, &found, problem))
        return OUTCOME_FAILED;
    if (found)
        return OUTCOME_OK;
    if (!replicas_any_answered(replicas))
        return OUTCOME_FAILED;
    problem_set(problem, "the cluster's name comes first; no cluster that you may ask about has that name, "
                         "and it may be a token, so it was not sent");
    return OUTCOME_USAGE;
}

static size_t count_answering_replicas(const struct replicas *replicas)
{
    size_t count = 0;
    for (size_t i = 0; i < replicas->count; i++) {
        if (!replicas->all[i].failed)
            count++;
    }
    return count;
}

enum outcome replicas_run(const struct arguments *arguments, replicas_query *query, const void *context,
                          struct problem *problem)
{
    const char *cluster = NULL;
    if (arguments->operand_count > 0)
        cluster = arguments->operands[0];
    if (!check_query_usage(arguments, cluster, problem))
        return OUTCOME_USAGE;

    enum outcome outcome = OUTCOME_FAILED;
    struct replicas replicas = {.as_json = argument(arguments, QUERY_FLAG_OUTPUT) != NULL};
    if (!open_replicas(&replicas, arguments, problem))
        goto out;
    outcome = check_name_is_no_token(&replicas, cluster, problem);
    if (outcome != OUTCOME_OK)
        goto out;
    if (!query(&replicas, context)) {
        problem_no_memory(problem);
        outcome = OUTCOME_FAILED;
    }
    if (count_answering_replicas(&replicas) < replicas.count)
        outcome = OUTCOME_FAILED;
out:
    for (size_t i = 0; i < replicas.count; i++) {
        client_close(&replicas.all[i].client);
        endpoint_free(replicas.all[i].endpoint);
    }
    return outcome;
}

struct query_path cluster_path(const char *cluster, const char *route)
{
    struct query_path path;
    (void)snprintf(path.text, sizeof path.text, "/clusters/%s/%s", cluster, route);
    return path;
}

struct query_path token_path(const char *cluster, token_id id, const char *suffix)
{
    struct query_path path;
    (void)snprintf(path.text, sizeof path.text, "/clusters/%s/tokens/%s%s", cluster, token_id_format(id).text,
                   suffix);
    return path;
}

const json_t *replica_reply(const struct replica *replica)
{
    if (replica->failed || replica->client.status != 200)
        return NULL;
    return replica->client.json.root;
}

static bool exchange_with_replica(struct replica *replica, const char *path, const char *body,
                                  struct problem *problem)
{
    struct client *client = &replica->client;
    if (!client_request(client, path, body, problem))
        return false;
    if (client->status == 200 && json_member(client->json.root, "replica"))
        return true;
    if (client->status == 404 && replica->may_lack_path)
        return true;
    if (!json_member(client->json.root, "message"))
        return problem_set(problem, "%ld: the reply is not bootgate's", client->status);
    return problem_set(problem, "%ld: %s", client->status,
                       printable_member(client->json.root, "message").text);
}

const json_t *replica_request(struct replica *replica, const char *path, const char *body)
{
    replica->next_item = 0;
    replica->item = NULL;
    if (replica->failed)
        return NULL;
    struct problem problem;
    if (!exchange_with_replica(replica, path, body, &problem)) {
        problem_locate(&problem, replica->url);
        (void)fprintf(stderr, "bootgate: %s\n", problem.text);
        replica->failed = true;
    }
    replica->item = replica_reply(replica);
    return replica->item;
}

void replicas_request(struct replicas *replicas, const char *path, const char *body)
{
    for (size_t i = 0; i < replicas->count; i++)
        replica_request(&replicas->all[i], path, body);
}

/* The replica's next item, from its next page if need be; NULL after the last. */
static const json_t *replica_peek_item(struct replica *replica, const char *path)
{
    const json_t *items = json_member(replica_reply(replica), "items");
    struct span after = json_text(replica_reply(replica), "continue");
    bool page_ended = replica->next_item > 0 && replica->next_item == json_array_size(items);
    /* The key is a cluster name or a token ID. Both pass this check, which makes them safe in a URL. */
    if (page_ended && cluster_name_valid(after)) {
        char next_page[2 * sizeof(struct query_path)];
        (void)snprintf(next_page, sizeof next_page, "%s?continue=%s", path, after.data);
        replica_request(replica, next_page, NULL);
    }
    return json_array_get(json_member(replica_reply(replica), "items"), replica->next_item);
}

/* Sets each replica's item to its next one. Returns the least of their keys, or NULL when all lists end. */
static const char *peek_least_key(struct replicas *replicas, const char *path, const char *key)
{
    const char *least = NULL;
    for (size_t i = 0; i < replicas->count; i++) {
        struct replica *replica = &replicas->all[i];
        replica->item = replica_peek_item(replica, path);
        if (!replica->item)
            continue;
        const char *value = json_text(replica->item, key).data;
        if (!least || strcmp(value, least) < 0)
            least = value;
    }
    return least;
}

bool replicas_each(struct replicas *replicas, const char *path, const char *key, row_visitor *visit,
                   void *context)
{
    replicas_request(replicas, path, NULL);
    for (;;) {
        const char *least = peek_least_key(replicas, path, key);
        if (!least)
            return true;
        /* A replica whose next item has a later key keeps it for a later row. */
        for (size_t i = 0; i < replicas->count; i++) {
            struct replica *replica = &replicas->all[i];
            if (replica->item && strcmp(json_text(replica->item, key).data, least) == 0)
                replica->next_item++;
            else
                replica->item = NULL;
        }
        if (!visit(replicas, context))
            return false;
    }
}

static bool append_cluster_name(struct replicas *replicas, void *names)
{
    for (size_t i = 0; i < replicas->count; i++) {
        struct span name = json_text(replicas->all[i].item, "name");
        if (cluster_name_valid(name))
            return json_array_append_new(names, json_string(name.data)) == 0;
    }
    return true;
}

bool replicas_list_clusters(struct replicas *replicas, json_t *names)
{
    return replicas_each(replicas, "/clusters", "name", append_cluster_name, names);
}

bool replicas_any_answered(const struct replicas *replicas)
{
    return count_answering_replicas(replicas) > 0;
}

void replicas_note_missing_clusters(const struct replicas *replicas)
{
    for (size_t i = 0; i < replicas->count; i++) {
        const json_t *reply = replica_reply(&replicas->all[i]);
        if (json_member(reply, "discoveryFault"))
            (void)fprintf(stderr, "Discovery is not live on %s, so clusters may be missing: %s\n",
                          printable_member(reply, "replica").text,
                          printable_member(reply, "discoveryFault").text);
    }
}

void replicas_note_if_alone(const struct replicas *replicas)
{
    if (count_answering_replicas(replicas) != 1)
        return;
    (void)fflush(stdout);
    (void)fputs("One replica answered, and there may be others. To ask all, repeat --server or use "
                "`kubectl bootgate`.\n",
                stderr);
}

bool replicas_print_item(struct replicas *replicas, const json_t *item)
{
    puts(replicas->rows == 0 ? "{\"items\":[" : ",");
    replicas->rows++;
    return print_json(item, JSON_COMPACT);
}

bool replicas_end_list(const struct replicas *replicas, const char *if_empty, const json_t *summaries)
{
    if (replicas->rows == 0 && !replicas_any_answered(replicas))
        return true;
    if (!replicas->as_json) {
        if (replicas->rows == 0)
            puts(if_empty);
        return true;
    }
    (void)fputs(replicas->rows == 0 ? "{\"items\":[]" : "\n]", stdout);
    if (summaries) {
        (void)fputs(",\"replicas\":", stdout);
        if (!print_json(summaries, JSON_COMPACT))
            return false;
    }
    puts("}");
    return true;
}
