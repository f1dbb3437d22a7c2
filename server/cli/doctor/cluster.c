#include "server/cli/doctor/checks.h"

#include "auth/base/printable.h"
#include "cache/clock.h"
#include "cache/decode/inspect.h"
#include "cache/kube/api_connection.h"
#include "cache/kube/list_decoder.h"
#include "cache/kube/url.h"
#include "cache/sources/watched_cluster.h"
#include "cache/store/store.h"

#include <stdlib.h>

#define PATH_LIMIT (32 * KIB)
#define SKEW_WARNING (10 * SECOND)
#define SKEW_FAILURE (2 * MINUTE)
#define WATCH_SECONDS 1
enum {
    MOST_PAGES = 10000
};

#define GRANT_RIGHTS                                                                         \
    "Grant the rights, with --serviceaccount=NAMESPACE:NAME in place of --user for a pod:\n" \
    "  kubectl -n kube-system create role bootgate --verb=list,watch --resource=secrets\n"   \
    "  kubectl -n kube-system create rolebinding bootgate --role=bootgate --user=USER"

#define END_THROTTLING                                                                       \
    "If the API server has just started, try again. Otherwise give this user a FlowSchema\n" \
    "whose priority level has room to spare: see Operations in the manual."

#define END_BUFFERING                                                                       \
    "The cache can't be live through it. Call the API server directly, or have the proxy\n" \
    "pass each reply on as it comes. For nginx, set `proxy_buffering off`."

static const struct connection_remedies remedies = {
    .wrong_ca = "Put the cluster's own CA in the kubeconfig.",
    .wrong_name = "Call one of those names, or set tls-server-name to one in the kubeconfig.",
    .expired = "Renew the API server's certificate.",
};

static bool check_reach(struct report *report, struct client *client, const struct endpoint *endpoint)
{
    if (!check_connection(report, "reach", &remedies, client, endpoint, "/version", NULL))
        return false;
    if (client->status == 401) {
        report_trouble(report, GRADE_FAIL, "reach", "Renew the kubeconfig's certificate or token.",
                       "the API server does not accept these credentials (HTTP 401)");
        return false;
    }
    report_ok(report, "reach", "%s answers", buffer_text(&endpoint->server));
    return true;
}

/* Call straight after a reply. The header has whole seconds only. */
static void check_clock(struct report *report, const struct client *client)
{
    static const char remedy[] = "Synchronize both clocks. bootgate judges expiration by its own.";
    const char *date = client_header(client, "Date");
    time_t theirs = -1;
    if (date)
        theirs = curl_getdate(date, NULL);
    if (theirs < 0) {
        report_trouble(report, GRADE_UNKNOWN, "clock", remedy, "the reply has no Date header");
        return;
    }
    int64_t skew = (clock_wall().micros / SECOND - theirs) * SECOND;
    if (llabs(skew) < SKEW_WARNING) {
        report_ok(report, "clock", "within %s of the API server's", duration_format(SKEW_WARNING).text);
        return;
    }
    enum grade grade = GRADE_FAIL;
    if (llabs(skew) < SKEW_FAILURE)
        grade = GRADE_WARN;
    report_trouble(report, grade, "clock", remedy, "this machine is %s %s the API server",
                   duration_format(llabs(skew)).text, skew > 0 ? "ahead of" : "behind");
}

struct token_count {
    size_t tokens;
    struct buffer signable; /* of token_id */
};

/* Whether bootstrapsigner should have signed cluster-info with this token. */
static bool is_signable(const struct secret_object *object, const struct secret *secret)
{
    if (!secret->readable || secret->id == 0)
        return false;
    if (!secret->id_right || !secret->has_digest)
        return false;
    if (!secret->expiration_valid || secret_expiration_passed(secret, clock_wall()))
        return false;
    struct buffer usage = buffer_with_limit(KIB);
    secret_object_value(object, "usage-bootstrap-signing", &usage);
    bool signs = span_is(buffer_span(&usage), "true");
    buffer_free(&usage);
    return signs;
}

static bool token_count_add(void *context, const struct secret_object *object, struct problem *problem)
{
    struct token_count *count = context;
    if (count->tokens == STORE_MOST_TOKENS)
        return problem_too_large(problem, "there are more than %d tokens", STORE_MOST_TOKENS);
    count->tokens++;
    struct record *record = record_decode(object);
    if (!record)
        return problem_no_memory(problem);
    if (is_signable(object, &record->facts))
        buffer_append(&count->signable, &record->facts.id, sizeof record->facts.id);
    record_release(record);
    if (!buffer_ok(&count->signable))
        return problem_no_memory(problem);
    return true;
}

/* The count is its own batch, and is never applied to anything. */
static void *token_count_as_batch(void *count)
{
    return count;
}

static void token_count_free(void *context)
{
    struct token_count *count = context;
    buffer_free(&count->signable);
}

static const struct secret_handler counting_handler = {
    .batch_create = token_count_as_batch,
    .batch_add = token_count_add,
    .batch_free = token_count_free,
};

/* Frees the path. */
static bool get_from_cluster(struct client *client, struct buffer *path, struct problem *problem)
{
    bool ok = false;
    if (buffer_ok(path))
        ok = client_request(client, buffer_text(path), NULL, problem);
    else
        problem_no_memory(problem);
    buffer_free(path);
    if (ok && client->status != 200)
        return api_status_problem(client->status, problem);
    return ok;
}

static bool list_tokens(struct client *client, struct list_decoder *list, struct problem *problem)
{
    for (int page = 0; page < MOST_PAGES; page++) {
        struct buffer path = buffer_with_limit(PATH_LIMIT);
        buffer_append_text(&path, TOKENS_COLLECTION);
        if (!list_decoder_append_query(list, LIST_FULL_PAGE, &path))
            path.fault = BUFFER_NO_MEMORY;
        if (!get_from_cluster(client, &path, problem))
            return false;
        buffer_append_span(&list->page, buffer_span(&client->body));
        if (!list_decoder_read_page(list, DECODE_PARSE_BUDGET, problem))
            return false;
        if (list_decoder_is_complete(list))
            return true;
    }
    return problem_set(problem, "the list has not ended after %d pages", MOST_PAGES);
}

static bool watch_tokens(struct client *client, const struct buffer *version, struct problem *problem)
{
    struct buffer path = buffer_with_limit(PATH_LIMIT);
    buffer_printf(&path, "%s&watch=true&timeoutSeconds=%d&resourceVersion=", TOKENS_COLLECTION,
                  WATCH_SECONDS);
    url_append_escaped(&path, buffer_span(version));
    return get_from_cluster(client, &path, problem);
}

static struct excerpt ask_own_user_name(struct client *client)
{
    struct problem unused; /* the name only improves a message about another fault */
    if (!client_request(client, "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}", &unused))
        return (struct excerpt){"(unknown)"};
    const json_t *user = json_member(json_member(client->json.root, "status"), "userInfo");
    if (json_text(user, "username").size == 0)
        return (struct excerpt){"(unknown)"};
    return excerpt_of(json_text(user, "username"));
}

static void report_refusal(struct report *report, const char *verb, struct client *client,
                           const struct problem *cause)
{
    if (client->status == HTTP_TOO_MANY_REQUESTS) {
        report_trouble(report, GRADE_FAIL, verb, END_THROTTLING,
                       "throttled: the API server answers 429 Too Many Requests");
        return;
    }
    if (client->status != 403) {
        report_trouble(report, GRADE_FAIL, verb, UNEXPECTED_REPLY, "%s", cause->text);
        return;
    }
    report_trouble(report, GRADE_FAIL, verb, GRANT_RIGHTS,
                   "missing RBAC: user \"%s\" is forbidden to %s Secrets in kube-system",
                   ask_own_user_name(client).text, verb);
}

/* Call straight after the watch. An API server sends the headers and then lets the watch run its time,
 * however slow it was to begin. Only a proxy that buffers sends the headers and the end together. */
static void check_watch_streams(struct report *report, const struct client *client)
{
    curl_off_t sent = 0;
    curl_off_t headers = 0;
    curl_off_t ended = 0;
    (void)curl_easy_getinfo(client->easy, CURLINFO_PRETRANSFER_TIME_T, &sent);
    (void)curl_easy_getinfo(client->easy, CURLINFO_STARTTRANSFER_TIME_T, &headers);
    (void)curl_easy_getinfo(client->easy, CURLINFO_TOTAL_TIME_T, &ended);
    bool began_late = headers - sent > WATCH_SECONDS * SECOND * 3 / 4;
    bool ended_at_once = ended - headers < WATCH_SECONDS * SECOND / 4;
    if (began_late && ended_at_once)
        report_trouble(report, GRADE_FAIL, "watch", END_BUFFERING,
                       "a proxy is buffering it: the headers came only when the watch ended");
    else
        report_ok(report, "watch", "allowed");
}

static void check_tokens(struct report *report, struct client *client)
{
    struct problem problem;
    struct token_count count = {.signable = buffer_with_limit(2 * sizeof(token_id) * STORE_MOST_TOKENS)};
    struct list_decoder list = list_decoder_for(&counting_handler, &count);
    const struct buffer *signable = NULL;
    if (list_tokens(client, &list, &problem)) {
        report_ok(report, "list", "allowed; token Secrets in kube-system: %zu", count.tokens);
        signable = &count.signable;
    } else {
        report_refusal(report, "list", client, &problem);
    }
    if (watch_tokens(client, &list.version, &problem))
        check_watch_streams(report, client);
    else
        report_refusal(report, "watch", client, &problem);
    /* The watch took a second, which gave the signer time for a token that was new in the list. */
    check_cluster_info(report, client->endpoint, signable);
    list_decoder_reset(&list);
}

void check_cluster(struct report *report, const struct endpoint *endpoint)
{
    if (endpoint->certificate.size > 0)
        check_expiry(report, "credentials", buffer_span(&endpoint->certificate), false,
                     "Renew the kubeconfig's certificate. For the static pod, run `bootgate-node renew`.");
    struct client client;
    if (check_reach(report, &client, endpoint)) {
        check_clock(report, &client);
        check_tokens(report, &client);
        check_gate(report, &client);
        check_api_server_flags(report, &client);
    }
    client_close(&client);
}
