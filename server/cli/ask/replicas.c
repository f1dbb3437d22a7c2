#include "server/cli/ask/replicas.h"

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

const struct flag ask_flags[ASK_FLAG_COUNT] = {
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

static bool read_pem(const struct arguments *arguments, size_t flag, const char *name, struct buffer *out,
                     struct problem *problem)
{
    const char *path = argument(arguments, flag);
    const char *folder = argument(arguments, FLAG_DIR);
    char joined[PATH_MAX + NAME_MAX];
    if (!path && !folder)
        return true;
    if (!path)
        (void)snprintf(joined, sizeof joined, "%s/%s", folder, name);
    return file_read(NULL, path ? path : joined, out, problem) ||
           argument_blame(arguments, path ? flag : FLAG_DIR, problem);
}

static bool add_replica(struct replicas *replicas, const struct arguments *arguments, const char *url,
                        struct problem *problem)
{
    if (replicas->count == MOST_REPLICAS)
        return problem_set(problem, "--server: at most %d can be given", MOST_REPLICAS);
    struct replica *replica = &replicas->all[replicas->count++];
    struct endpoint *endpoint = replica->endpoint = endpoint_create();
    replica->url = url;
    if (!endpoint)
        return problem_no_memory(problem);
    buffer_append_text(&endpoint->server, url);
    return read_pem(arguments, FLAG_CA, "ca.crt", &endpoint->ca, problem) &&
           read_pem(arguments, FLAG_CERT, "operator.crt", &endpoint->certificate, problem) &&
           read_pem(arguments, FLAG_KEY, "operator.key", &endpoint->key, problem) &&
           endpoint_check(endpoint, problem) && client_open(&replica->client, endpoint, problem);
}

static bool add_replicas(struct replicas *replicas, const struct arguments *arguments,
                         struct problem *problem)
{
    size_t cursor = 0;
    for (const char *url; (url = argument_next(arguments, FLAG_SERVER, &cursor));)
        if (!add_replica(replicas, arguments, url, problem))
            return false;
    bool has_tls = argument(arguments, FLAG_DIR) || argument(arguments, FLAG_CERT);
    return replicas->count > 0 ||
           add_replica(replicas, arguments, has_tls ? DEFAULT_TLS_SERVER : DEFAULT_SERVER, problem);
}

static bool check_usage(const struct arguments *arguments, const char *cluster, struct problem *problem)
{
    const char *output = argument(arguments, FLAG_OUTPUT);
    struct token token;
    if (output && strcmp(output, "json") != 0)
        return problem_set(problem, "--output: the only format is json");
    if (!argument(arguments, FLAG_CERT) != !argument(arguments, FLAG_KEY))
        return problem_set(problem, "give --cert-file and --key-file together");
    if (cluster && token_parse(span_of(cluster), &token))
        return problem_set(problem, "the cluster's name comes first, and that is a token");
    return !cluster || cluster_name_valid(span_of(cluster)) ||
           problem_set(problem, "CLUSTER: " CLUSTER_NAME_RULE);
}

enum outcome replicas_run(const struct arguments *arguments,
                          bool (*ask)(struct replicas *, const char *path, const struct arguments *),
                          struct problem *problem)
{
    const char *cluster = arguments->operand_count > 0 ? arguments->operands[0] : NULL;
    if (!check_usage(arguments, cluster, problem))
        return OUTCOME_USAGE;
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "/clusters%s%s", cluster ? "/" : "", cluster ? cluster : "");
    struct replicas replicas = {.as_json = argument(arguments, FLAG_OUTPUT) != NULL};
    bool ok = add_replicas(&replicas, arguments, problem) &&
              (ask(&replicas, path, arguments) || problem_no_memory(problem));
    for (size_t i = 0; i < replicas.count; i++) {
        ok = ok && !replicas.all[i].failed;
        client_close(&replicas.all[i].client);
        endpoint_free(replicas.all[i].endpoint);
    }
    return ok ? OUTCOME_OK : OUTCOME_FAILED;
}

struct shown show(const json_t *object, const char *key)
{
    struct shown shown;
    printable_write(shown.text, sizeof shown.text, json_text(object, key), CONCEAL_TOKENS);
    return shown;
}

const json_t *replica_reply(const struct replica *replica)
{
    return replica->failed ? NULL : replica->client.json.root;
}

static void fetch(struct replica *replica, const char *path)
{
    struct client *client = &replica->client;
    struct problem problem;
    replica->next_item = 0;
    if (client_request(client, path, NULL, &problem)) {
        if (client->status == 200 && json_member(client->json.root, "replica"))
            return;
        if (json_member(client->json.root, "message"))
            problem_set(&problem, "%ld: %s", client->status, show(client->json.root, "message").text);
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
        fetch(&replicas->all[i], path);
        replicas->all[i].item = replica_reply(&replicas->all[i]);
    }
}

/* The replica's next item, from its next page if need be; NULL after the last. */
static const json_t *peek(struct replica *replica, const char *path)
{
    const json_t *items = json_member(replica_reply(replica), "items");
    struct span after = json_text(replica_reply(replica), "continue");
    /* Both kinds of key are fit for a URL as they are. */
    if (replica->next_item > 0 && replica->next_item == json_array_size(items) && cluster_name_valid(after)) {
        char next_page[PATH_SIZE];
        (void)snprintf(next_page, sizeof next_page, "%s?continue=%s", path, after.data);
        fetch(replica, next_page);
    }
    return json_array_get(json_member(replica_reply(replica), "items"), replica->next_item);
}

bool replicas_each(struct replicas *replicas, const char *path, const char *key,
                   bool (*visit)(struct replicas *))
{
    replicas_get(replicas, path);
    for (;; replicas->rows++) {
        const char *least = NULL;
        for (struct replica *replica = replicas->all; replica < replicas->all + replicas->count; replica++) {
            replica->item = peek(replica, path);
            if (replica->item && (!least || strcmp(json_text(replica->item, key).data, least) < 0))
                least = json_text(replica->item, key).data;
        }
        if (!least)
            return true;
        for (struct replica *replica = replicas->all; replica < replicas->all + replicas->count; replica++) {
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
