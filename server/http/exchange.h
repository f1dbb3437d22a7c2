/* One request and its reply: all that a route sees of HTTP. */
#pragma once

#include "auth/base/buffer.h"
#include "auth/base/problem.h"
#include "server/api/envelope.h"
#include "server/tls/caller.h"

#include <microhttpd.h>

#define CONTENT_JSON "application/json"
#define CONTENT_TEXT "text/plain; charset=utf-8"

struct reply {
    unsigned status; /* zero until there is a reply */
    const char *content_type;
    const char *header_name; /* one more header, or NULL; all three are static */
    const char *header_value;
    struct buffer body;
};

struct exchange {
    struct MHD_Connection *mhd;
    const char *method;
    const char *path; /* as it was sent, escapes and all */
    const struct caller *caller;
    const char *peer;
    int64_t started; /* monotonic */
    struct buffer body;
    struct envelope *envelope; /* the connection's, from one review to the next */
    struct reply reply;

    /* Set by the router. */
    const struct route *route;
    bool wants_body; /* otherwise the body is counted and thrown away */
    bool is_slow;    /* it is answered on another thread, so that reviews don't wait behind it */
    char cluster[CLUSTER_NAME_LONGEST + 1];
    token_id id;
};

struct service {
    /* Sees the head alone. It refuses by making a reply, and then no body is read. */
    void (*admit)(void *context, struct exchange *exchange);
    /* Always makes a reply. */
    void (*answer)(void *context, struct exchange *exchange);
    void *context;
};

/* Starts a reply with an empty body, in place of any other. */
struct buffer *exchange_reply(struct exchange *exchange, unsigned status, const char *content_type);

/* Replies with a Kubernetes Status. */
void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...) PROBLEM_FORMAT(3);
void exchange_refuse_no_memory(struct exchange *exchange);

/* A query parameter, decoded; empty where it is absent. False where it does not fit. */
MUST_CHECK bool exchange_query(const struct exchange *exchange, const char *name, char *out, size_t size,
                               struct span *value);

/* Decodes %XX into out. False where it does not fit. The result may hold NUL. */
MUST_CHECK bool percent_decode(struct span text, char *out, size_t size, struct span *decoded);

/* How many replies each refusal has had, for metrics. False past the last. */
bool exchange_refusal_count(size_t index, unsigned *status, uint64_t *count);
