/* The running servers that status, tokens and explain query. A replica that fails is reported, and the
 * others are still used. Only the main thread calls these. */
#pragma once

#include "auth/base/printable.h"
#include "cache/kube/client.h"
#include "server/command.h"

enum {
    QUERY_FLAG_COUNT = 6,
    MOST_REPLICAS = 16,
};
extern const struct flag query_flags[QUERY_FLAG_COUNT];

struct replica {
    const char *url;
    struct endpoint *endpoint;
    struct client client;
    bool failed;
    size_t next_item; /* An index into the current page. */
    const json_t
        *item; /* What it says of the current row or token, or NULL. It is borrowed from the reply. */
};

struct replicas {
    struct replica all[MOST_REPLICAS];
    size_t count;
    bool as_json;
    size_t rows; /* How many rows have been visited. */
};

/* path is "/clusters", or "/clusters/NAME" if the command has an operand. Returns false only when memory
 * runs out. */
typedef bool replicas_query(struct replicas *replicas, const char *path, const struct arguments *arguments);

/* Opens the replicas that the flags name, runs the query, and closes them. Fails if any replica failed. */
enum outcome replicas_run(const struct arguments *arguments, replicas_query *query, struct problem *problem);

/* Sets each replica's item to its reply, or NULL where it has failed. */
void replicas_get(struct replicas *replicas, const char *path);

/* Pages through a sorted list on every replica at once, and visits each key with the replicas' items set. */
MUST_CHECK bool replicas_each(struct replicas *replicas, const char *path, const char *key,
                              bool (*visit)(struct replicas *));

/* The reply that a replica's item came in; NULL once it has failed. */
const json_t *replica_reply(const struct replica *replica);

/* A server's text, made fit for a terminal. */
struct printable_text {
    char text[1024];
};
struct printable_text printable_member(const json_t *object, const char *key);

bool replicas_any_answered(const struct replicas *replicas);

/* Prints one element of {"items":[...]}. replicas_end_list closes that, or says that the list was empty. */
MUST_CHECK bool print_json_item(const json_t *item, bool is_first);
void replicas_end_list(const struct replicas *replicas, const char *if_empty);
