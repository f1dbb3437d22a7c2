/* The running servers that status, tokens and explain query. A replica that fails is reported, and the
 * others are still used. Only the main thread calls these. */
#pragma once

#include "cache/kube/client.h"
#include "cache/store/cluster.h"
#include "server/cli/query/output.h"
#include "server/command.h"

#define DEFAULT_SERVER "http://127.0.0.1:8080"
#define DEFAULT_TLS_SERVER "https://127.0.0.1:8443"

enum {
    MOST_REPLICAS = 16,
};

/* Each command's table of flags starts with QUERY_FLAGS. Its own flags are numbered from QUERY_FLAG_COUNT. */
enum {
    QUERY_FLAG_SERVER,
    QUERY_FLAG_DIR,
    QUERY_FLAG_CA,
    QUERY_FLAG_CERT,
    QUERY_FLAG_KEY,
    QUERY_FLAG_OUTPUT,
    QUERY_FLAG_COUNT,
};
// clang-format off
#define QUERY_FLAGS \
    [QUERY_FLAG_SERVER] = {.name = "server", .value = "URL", .repeats = true, \
        .help = "repeat for each replica; default " DEFAULT_SERVER ", or " DEFAULT_TLS_SERVER \
                " with certificates"}, \
    [QUERY_FLAG_DIR] = {.name = "dir", .value = "DIR", \
        .help = "the folder from `bootgate init`, for its CA and operator certificate"}, \
    [QUERY_FLAG_CA] = {.name = "ca-file", .value = "FILE", .help = "the CA of the server's certificate"}, \
    [QUERY_FLAG_CERT] = {.name = "cert-file", .value = "FILE", .help = "a client certificate"}, \
    [QUERY_FLAG_KEY] = {.name = "key-file", .value = "FILE", .help = "its key"}, \
    [QUERY_FLAG_OUTPUT] = {.name = "output", .value = "json", .letter = 'o', \
        .help = "JSON for scripts, in place of text"}
// clang-format on

struct replica {
    const char *url;
    struct endpoint *endpoint;
    struct client client;
    bool failed;        /* It is not asked again. */
    bool may_lack_path; /* A 404 is then an empty reply, and not a failure. */
    size_t next_item;   /* An index into the current page. */
    const json_t *item; /* What it says of the current row or token, or NULL. Borrowed from the reply. */
};

struct replicas {
    struct replica all[MOST_REPLICAS];
    size_t count;
    bool has_certificate; /* Every replica is shown the same one. */
    bool as_json;
    size_t rows; /* How many rows have been printed. */
};

/* Returns false only when memory runs out. */
typedef bool replicas_query(struct replicas *replicas, const void *context);

/* Opens the replicas that the flags name, runs the query, and closes them. Fails if any replica failed.
 * A command's first operand is a cluster. The query runs only if that is safe to send in a URL. */
enum outcome replicas_run(const struct arguments *arguments, replicas_query *query, const void *context,
                          struct problem *problem);

/* "/clusters/CLUSTER/ROUTE", and "/clusters/CLUSTER/tokens/ID" followed by the suffix. */
struct query_path {
    char text[2 * CLUSTER_NAME_LONGEST];
};
struct query_path cluster_path(const char *cluster, const char *route);
struct query_path token_path(const char *cluster, token_id id, const char *suffix);

/* GET, or POST where body is not NULL. Returns the reply, as replica_reply does, and makes it the item. */
const json_t *replica_request(struct replica *replica, const char *path, const char *body);
void replicas_request(struct replicas *replicas, const char *path, const char *body);

/* The last reply, borrowed until the next request; NULL where there is none. */
const json_t *replica_reply(const struct replica *replica);

/* Pages through a sorted list on every replica at once, and visits each key with the replicas' items set.
 * It stops, and returns false, where a visit does. */
typedef bool row_visitor(struct replicas *replicas, void *context);
MUST_CHECK bool replicas_each(struct replicas *replicas, const char *path, const char *key,
                              row_visitor *visit, void *context);

/* Appends to the array the name of each cluster that any replica has. False when memory runs out. */
MUST_CHECK bool replicas_list_clusters(struct replicas *replicas, json_t *names);

bool replicas_any_answered(const struct replicas *replicas);

/* Just after a list of the clusters, says where discovery may have left some out. */
void replicas_note_missing_clusters(const struct replicas *replicas);

/* Where only one replica answered, says that there may be others. */
void replicas_note_if_alone(const struct replicas *replicas);

/* Prints a row as an element of {"items":[...]}. replicas_end_list closes that, adding "replicas" unless the
 * summaries are NULL; in text it only says if the list was empty. Both are false when memory runs out. */
MUST_CHECK bool replicas_print_item(struct replicas *replicas, const json_t *item);
MUST_CHECK bool replicas_end_list(const struct replicas *replicas, const char *if_empty,
                                  const json_t *summaries);
