#include "server/cli/doctor/checks.h"

#include "auth/base/printable.h"
#include "cache/clock.h"
#include "cache/decode/inspect.h"
#include "cache/kube/feed.h"
#include "cache/kube/url.h"
#include "cache/sources/member.h"
#include "cache/store/store.h"

#include <stdlib.h>

#define PATH_LIMIT (32 * KIB)
#define SKEW_WARNING (10 * SECOND)
#define SKEW_FAILURE (2 * MINUTE)
enum {
    MOST_PAGES = 10000
};

#define GRANT_RIGHTS                                                                         \
    "Grant the rights, with --serviceaccount=NAMESPACE:NAME in place of --user for a pod:\n" \
    "  kubectl -n kube-system create role bootgate --verb=list,watch --resource=secrets\n"   \
    "  kubectl -n kube-system create rolebinding bootgate --role=bootgate --user=USER"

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
    time_t theirs = date ? curl_getdate(date, NULL) : -1;
    if (theirs < 0) {
        report_trouble(report, GRADE_UNKNOWN, "clock", remedy, "the reply has no Date header");
        return;
    }
    int64_t skew = (clock_wall().micros / SECOND - theirs) * SECOND;
    if (llabs(skew) < SKEW_WARNING)
        report_ok(report, "clock", "within %s of the API server's", duration_format(SKEW_WARNING).text);
    else
        report_trouble(report, llabs(skew) < SKEW_FAILURE ? GRADE_WARN : GRADE_FAIL, "clock", remedy,
                       "this machine is %s %s the API server", duration_format(llabs(skew)).text,
                       skew > 0 ? "ahead of" : "behind");
}

struct census {
    size_t tokens;
    struct buffer signable; /* of token_id */
};

static void census_reset(void *context)
{
    struct census *census = context;
    census->tokens = 0;
    buffer_free(&census->signable);
}

static bool may_sign(const struct secret_object *object, const struct record *secret)
{
    const struct secret *facts = &secret->facts;
    if (!facts->readable || !facts->id || !facts->id_right || !facts->has_digest ||
        !facts->expiration_valid || secret_expired(&secret->facts, clock_wall()))
        return false;
    struct buffer usage = buffer_with_limit(KIB);
    secret_object_value(object, "usage-bootstrap-signing", &usage);
    bool may = buffer_ok(&usage) && span_is(buffer_span(&usage), "true");
    buffer_free(&usage);
    return may;
}

static bool census_count(void *context, const struct secret_object *object, struct problem *problem)
{
    struct census *census = context;
    if (++census->tokens > STORE_MOST_TOKENS)
        return problem_too_large(problem, "there are more than %d tokens", STORE_MOST_TOKENS);
    struct record *secret = record_decode(object);
    if (!secret)
        return problem_no_memory(problem);
    if (may_sign(object, secret))
        buffer_append(&census->signable, &secret->facts.id, sizeof secret->facts.id);
    record_release(secret);
    return buffer_ok(&census->signable) || problem_no_memory(problem);
}

static bool census_finish(void *context, struct problem *problem)
{
    (void)context, (void)problem;
    return true;
}

/* The token Secrets' path, then the query, then the escaped value of its last parameter. */
static bool request_tokens(struct client *client, const char *query, const struct buffer *value,
                           struct problem *problem)
{
    struct buffer path = buffer_with_limit(PATH_LIMIT);
    buffer_printf(&path, "%s%s", TOKENS_COLLECTION, query);
    url_append_escaped(&path, buffer_span(value));
    bool ok = (buffer_ok(&path) || problem_no_memory(problem)) &&
              client_request(client, buffer_text(&path), NULL, problem) &&
              (client->status == 200 || feed_refusal(client->status, problem));
    buffer_free(&path);
    return ok;
}

static bool list_tokens(struct client *client, struct feed *feed, struct problem *problem)
{
    for (int page = 0; page < MOST_PAGES; page++) {
        if (!request_tokens(client, "&limit=500&continue=", &feed->next_page, problem) ||
            !feed_page_bytes(feed, buffer_span(&client->body), problem) || !feed_page_end(feed, problem))
            return false;
        if (feed->next_page.size == 0)
            return true;
    }
    return problem_set(problem, "the list has not ended after %d pages", MOST_PAGES);
}

static void report_refusal(struct report *report, const char *verb, struct client *client,
                           const struct problem *cause)
{
    if (client->status != 403) {
        report_trouble(report, GRADE_FAIL, verb, UNEXPECTED_REPLY, "%s", cause->text);
        return;
    }
    struct problem unused;
    struct span user = SPAN("");
    if (client_request(client, "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}", &unused))
        user = json_text(json_member(json_member(client->json.root, "status"), "userInfo"), "username");
    report_trouble(report, GRADE_FAIL, verb, GRANT_RIGHTS,
                   "missing RBAC: user \"%s\" is forbidden to %s Secrets in kube-system",
                   user.size > 0 ? excerpt_of(user).text : "(unknown)", verb);
}

static void check_tokens(struct report *report, struct client *client)
{
    static const struct sink sink = {
        .list_reset = census_reset, .list_item = census_count, .list_finish = census_finish};
    struct problem problem;
    struct census census = {.signable = buffer_with_limit(2 * sizeof(token_id) * STORE_MOST_TOKENS)};
    struct feed feed = feed_for(&sink, &census);
    bool listed = list_tokens(client, &feed, &problem);
    if (listed)
        report_ok(report, "list", "allowed; token Secrets in kube-system: %zu", census.tokens);
    else
        report_refusal(report, "list", client, &problem);
    if (request_tokens(client, "&watch=true&timeoutSeconds=1&resourceVersion=", &feed.version, &problem))
        report_ok(report, "watch", "allowed");
    else
        report_refusal(report, "watch", client, &problem);
    /* The watch took a second, which gave the signer time for a token that was new in the list. */
    check_cluster_info(report, client->endpoint, listed ? &census.signable : NULL);
    feed_reset(&feed);
    buffer_free(&census.signable);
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
        check_api_server_flags(report, &client);
    }
    client_close(&client);
}
