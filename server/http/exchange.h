/* One request and its reply, and the service that answers them: all that a route sees of HTTP.
 * An exchange belongs to its connection, which frees its buffers. One thread at a time may use it. */
#pragma once

#include "auth/base/buffer.h"
#include "auth/base/problem.h"
#include "server/http/suspension.h"
#include "server/tls/caller.h"

#include <microhttpd.h>

#define CONTENT_JSON "application/json"
#define CONTENT_TEXT "text/plain; charset=utf-8"

/* The three strings are static. */
struct reply {
    unsigned status; /* zero until there is a reply */
    const char *content_type;
    const char *header_name; /* one more header, or NULL */
    const char *header_value;
    struct buffer body;
};

struct exchange {
    struct MHD_Connection *mhd;
    struct suspension *suspension;
    const char *method;
    const char *path; /* as it was sent, escapes and all */
    const struct caller *caller;
    const char *peer;
    int64_t started; /* monotonic */
    struct buffer body;
    struct reply reply;

    /* Memory for the service alone, in the sizes that it asked for. Each starts zeroed, and both are wiped
     * when the connection closes. */
    void *request_state;
    void *connection_state;

    /* The service sets these when it admits the request. */
    bool wants_body; /* otherwise the body is counted and thrown away */
    bool is_slow;    /* it is answered on the slow queue's thread, and not on its worker */

    /* For putting the answer off: see exchange_defer. */
    bool may_defer;         /* false once the server is about to stop, or has dropped the connection */
    int64_t deferred_until; /* monotonic */
    atomic_bool woken;
    uv_async_t *wakeup; /* makes the worker look for exchanges that have been woken */
};

/* Each name is a static plural, for the refusal that a request gets at that limit. */
struct memory_limit {
    const char *name;
    size_t bytes;
};

struct slow_limits {
    const char *name;
    size_t in_all;
    size_t per_caller;
};

struct request_limits {
    size_t body;                      /* of one request */
    struct memory_limit quick_memory; /* for all the large request bodies and quick replies together */
    struct memory_limit slow_memory;  /* for all the large slow replies together */
    struct slow_limits slow_requests;
};

/* Its functions are called on several threads at once. */
struct service {
    /* Sees the head alone. It refuses by making a reply, and then no body is read. */
    void (*admit)(void *context, struct exchange *exchange);
    /* Sees the whole of a request that was admitted. It makes a reply, or calls exchange_defer. */
    void (*answer)(void *context, struct exchange *exchange);
    /* Sees a deferred exchange again, with its caller checked afresh. It too replies or defers. */
    void (*resume)(void *context, struct exchange *exchange);
    void *context;
    size_t request_state_size; /* neither size is zero */
    size_t connection_state_size;
    struct request_limits limits;
};

bool exchange_has_reply(const struct exchange *exchange);

/* Starts a reply, in place of any other, and returns its empty body. */
struct buffer *exchange_reply(struct exchange *exchange, unsigned status, const char *content_type);

/* Replies with a Kubernetes Status. The message is made printable. */
void exchange_refuse(struct exchange *exchange, unsigned status, const char *format, ...) PROBLEM_FORMAT(3);
void exchange_refuse_no_memory(struct exchange *exchange);

/* Puts the answer off, in place of a reply. Call it only where may_defer is set. The request's body is then
 * freed, and no thread waits. The service's resume function is called on the same worker once the exchange is
 * woken or the time has come. Whatever becomes of the connection, that goes on until there is a reply. */
void exchange_defer(struct exchange *exchange, int64_t until);

/* Any thread, and it never blocks. The service must see to it that no call comes after its reply. */
void exchange_wake(struct exchange *exchange);

/* Decodes a query parameter into out. The value is empty where it is absent. False where it does not fit. */
MUST_CHECK bool exchange_query(const struct exchange *exchange, const char *name, char *out, size_t size,
                               struct span *value);

/* Decodes %XX into out, and ends it with NUL. False where it does not fit. The result may hold NUL. */
MUST_CHECK bool percent_decode(struct span text, char *out, size_t size, struct span *decoded);

/* How many refusals have had each status, for metrics. False past the last index. Any thread. */
bool exchange_refusal_count(size_t index, unsigned *status, uint64_t *count);
