/* The running servers that status, tokens and explain ask. One that fails is reported, and the rest go on. */
#pragma once

#include "auth/base/printable.h"
#include "cache/kube/client.h"
#include "server/command.h"

enum {
    ASK_FLAG_COUNT = 6,
    MOST_REPLICAS = 16,
};
extern const struct flag ask_flags[ASK_FLAG_COUNT];

struct replica {
    const char *url;
    struct endpoint *endpoint;
    struct client client;
    bool failed;
    size_t next_item;   /* in the page in hand */
    const json_t *item; /* its part in the row or token in hand, or NULL */
};

struct replicas {
    struct replica all[MOST_REPLICAS];
    size_t count;
    bool as_json;
    size_t rows; /* visited so far */
};

/* Opens the replicas, calls ask with "/clusters" or "/clusters/NAME", and closes them. ask fails only for
 * want of memory. The cluster is the first operand, where there is one. */
enum outcome replicas_run(const struct arguments *arguments,
                          bool (*ask)(struct replicas *, const char *path, const struct arguments *),
                          struct problem *problem);

/* Sets each replica's item to its reply, or NULL where it has failed. */
void replicas_get(struct replicas *replicas, const char *path);

/* Pages through a sorted list on every replica at once, and visits each key with the replicas' items set. */
MUST_CHECK bool replicas_each(struct replicas *replicas, const char *path, const char *key,
                              bool (*visit)(struct replicas *));

/* The reply that a replica's item came in; NULL once it has failed. */
const json_t *replica_reply(const struct replica *replica);

/* A server's text, made fit for a terminal. */
struct shown {
    char text[1024];
};
struct shown show(const json_t *object, const char *key);

bool replicas_any_answered(const struct replicas *replicas);

/* Prints one element of {"items":[...]}. replicas_end_list closes that, or says that the list was empty. */
MUST_CHECK bool print_json_item(const json_t *item, bool is_first);
void replicas_end_list(const struct replicas *replicas, const char *if_empty);
