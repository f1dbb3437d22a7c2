#include "server/cli/query/replicas.h"

#include "cache/files/file_set.h"
#include "cache/store/cluster.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_SERVER "http://127.0.0.1:8080"
#define DEFAULT_TLS_SERVER "https://127.0.0.1:8443"

enum {
    FLAG_SERVER,
    FLAG_DIR,
    FLAG_CA,
    FLAG_CERT,
    FLAG_KEY,
    FLAG_OUTPUT,
    PATH_SIZE = 3 * CLUSTER_NAME_LONGEST,
};

const struct flag query_flags[QUERY_FLAG_COUNT] = {
    [FLAG_SERVER] = {.name = "server",
                     .value = "URL",
                     .help = "repeat for each replica; default " DEFAULT_SERVER ", or " DEFAULT_TLS_SERVER
                             " with certificates",
                     .repeats = true},
    [FLAG_DIR] = {.name = "dir",
                  .value = "DIR",
                  .help = "the folder from `bootgate init`, for its CA and operator certificate"},
    [FLAG_CA] = {.name = "ca-file", .value = "FILE", .help = "the CA of the server's certificate"},
    [FLAG_CERT] = {.name = "cert-file", .value = "FILE", .help = "a client certificate"},
    [FLAG_KEY] = {.name = "key-file", .value = "FILE", .help = "its key"},
    [FLAG_OUTPUT] = {.name = "output",
                     .value = "json",
                     .help = "JSON for scripts, in place of text",
                     .letter = 'o'},
};

/* Reads the file that the flag names, or else the file of this name in --dir, or else nothing. */
static bool read_credential_file(const struct arguments *arguments, size_t flag, const char *name,
                                 struct buffer *out, struct problem *problem)
{
    const char *path = argument(arguments, flag);
    char joined[PATH_MAX + NAME_MAX];
    if (!path) {
        const char *folder = argument(arguments, FLAG_DIR);
        if (!folder)
            return true;
        (void)snprintf(joined, sizeof joined, "%s/%s", folder, name);
        path = joined;
        flag = FLAG_DIR;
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
    if (!read_credential_file(arguments, FLAG_CA, "ca.crt", &endpoint->ca, problem))
        return false;
    if (!read_credential_file(arguments, FLAG_CERT, "operator.crt", &endpoint->certificate, problem))
        return false;
    if (!read_credential_file(arguments, FLAG_KEY, "operator.key", &endpoint->key, problem))
        return false;
    if (!endpoint_check(endpoint, problem))
        return false;
    return client_open(&replica->client, endpoint, problem);
}

static const char *default_server(const struct arguments *arguments)
{
    if (argument(arguments, FLAG_DIR) || argument(arguments, FLAG_CERT))
        return DEFAULT_TLS_SERVER;
    return DEFAULT_SERVER;
}

static bool open_replicas(struct replicas *replicas, const struct arguments *arguments,
                          struct problem *problem)
{
    size_t cursor = 0;
    const char *url = argument_next(arguments, FLAG_SERVER, &cursor);
    if (!url)
        return open_replica(replicas, arguments, default_server(arguments), problem);
    while (url) {
        if (!open_replica(replicas, arguments, url, problem))
            return false;
        url = argument_next(arguments, FLAG_SERVER, &cursor);
    }
    return true;
}

static bool check_query_usage(const struct arguments *arguments, const char *cluster, struct problem *problem)
{
    const char *output = argument(arguments, FLAG_OUTPUT);
    if (output && strcmp(output, "json") != 0)
        return problem_set(problem, "--output: the only format is json");
    bool has_certificate = argument(arguments, FLAG_CERT) != NULL;
    bool has_key = argument(arguments, FLAG_KEY) != NULL;
    if (has_certificate != has_key)
        return problem_set(problem, "give --cert-file and --key-file together");
    if (!cluster)
        return true;
    /* A token is also a valid cluster name, and would be sent in the URL. */
    struct token token;
    if (token_parse(span_of(cluster), &token))
        return problem_set(problem, "the cluster's name comes first, and that is a token");
    if (!cluster_name_valid(span_of(cluster)))
        return problem_set(problem, "CLUSTER: " CLUSTER_NAME_RULE);
    return true;
}

enum outcome replicas_run(const struct arguments *arguments, replicas_query *query, struct problem *problem)
{
    const char *cluster = arguments->operand_count > 0 ? arguments->operands[0] : NULL;
    if (!check_query_usage(arguments, cluster, problem))
        return OUTCOME_USAGE;
    char path[PATH_SIZE] = "/clusters";
    if (cluster)
        (void)snprintf(path, sizeof path, "/clusters/%s", cluster);

    enum outcome outcome = OUTCOME_FAILED;
    struct replicas replicas = {.as_json = argument(arguments, FLAG_OUTPUT) != NULL};
    if (!open_replicas(&replicas, arguments, problem))
        goto out;
    if (!query(&replicas, path, arguments)) {
        problem_no_memory(problem);
        goto out;
    }
    for (size_t i = 0; i < replicas.count; i++) {
        if (replicas.all[i].failed)
            goto out;
    }
    outcome = OUTCOME_OK;
out:
    for (size_t i = 0; i < replicas.count; i++) {
        client_close(&replicas.all[i].client);
        endpoint_free(replicas.all[i].endpoint);
    }
    return outcome;
}

struct printable_text printable_member(const json_t *object, const char *key)
{
    struct printable_text shown;
    printable_write(shown.text, sizeof shown.text, json_text(object, key), CONCEAL_TOKENS);
    return shown;
}

const json_t *replica_reply(const struct replica *replica)
{
    return replica->failed ? NULL : replica->client.json.root;
}

static void replica_fetch(struct replica *replica, const char *path)
{
    struct client *client = &replica->client;
    struct problem problem;
    replica->next_item = 0;
    if (client_request(client, path, NULL, &problem)) {
        if (client->status == 200 && json_member(client->json.root, "replica"))
            return;
        if (json_member(client->json.root, "message"))
            problem_set(&problem, "%ld: %s", client->status,
                        printable_member(client->json.root, "message").text);
        else
            problem_set(&problem, "%ld: the reply is not bootgate's", client->status);
    }
    problem_locate(&problem, replica->url);
    (void)fprintf(stderr, "bootgate: %s\n", problem.text);
    replica->failed = true;
}

void replicas_get(struct replicas *replicas, const char *path)
{
    for (size_t i = 0; i < replicas->count; i++) {
        replica_fetch(&replicas->all[i], path);
        replicas->all[i].item = replica_reply(&replicas->all[i]);
    }
}

/* The replica's next item, from its next page if need be; NULL after the last. */
static const json_t *replica_peek_item(struct replica *replica, const char *path)
{
    const json_t *items = json_member(replica_reply(replica), "items");
    struct span after = json_text(replica_reply(replica), "continue");
    /* The key is a cluster name or a token ID. Both pass this check, which makes them safe in a URL. */
    if (replica->next_item > 0 && replica->next_item == json_array_size(items) && cluster_name_valid(after)) {
        char next_page[PATH_SIZE];
        (void)snprintf(next_page, sizeof next_page, "%s?continue=%s", path, after.data);
        replica_fetch(replica, next_page);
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

bool replicas_each(struct replicas *replicas, const char *path, const char *key,
                   bool (*visit)(struct replicas *))
{
    replicas_get(replicas, path);
    for (;; replicas->rows++) {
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
        if (!visit(replicas))
            return false;
    }
}

bool print_json_item(const json_t *item, bool is_first)
{
    (void)fputs(is_first ? "{\"items\":[\n" : ",\n", stdout);
    return json_dumpf(item, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) == 0;
}

bool replicas_any_answered(const struct replicas *replicas)
{
    for (size_t i = 0; i < replicas->count; i++)
        if (!replicas->all[i].failed)
            return true;
    return false;
}

void replicas_end_list(const struct replicas *replicas, const char *if_empty)
{
    if (replicas->rows > 0 && replicas->as_json)
        puts("\n]}");
    else if (replicas->rows == 0 && replicas_any_answered(replicas))
        puts(replicas->as_json ? "{\"items\":[]}" : if_empty);
}
