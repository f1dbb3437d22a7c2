#include "server/cli/init/plan.h"

#include "auth/base/printable.h"

#include <stdlib.h>
#include <string.h>

#define CONTINUED " \\\n    "

static bool is_plain_in_shell(char byte)
{
    return is_letter_or_digit(byte) || span_contains(SPAN("_-./:=@"), byte);
}

static void append_word(struct buffer *out, const char *word)
{
    if (span_all(span_of(word), is_plain_in_shell)) {
        buffer_append_text(out, word);
        return;
    }
    buffer_append_text(out, "'");
    for (; *word; word++)
        buffer_append_span(out, *word == '\'' ? SPAN("'\\''") : (struct span){word, 1});
    buffer_append_text(out, "'");
}

static void append_file(struct buffer *out, const char *before, const struct plan *plan, const char *name)
{
    buffer_append_text(out, before);
    append_word(out, path_format("%s/%s", plan->folder.path, name).text);
}

static const char *listen_host(const struct host *host)
{
    if (strcmp(host->text, "localhost") == 0 || strcmp(host->text, "127.0.0.1") == 0)
        return "127.0.0.1";
    if (strcmp(host->text, "::1") == 0)
        return "[::1]";
    return host_is_ipv6(host) ? "[::]" : "0.0.0.0";
}

static void advise_serve(const struct plan *plan, struct buffer *out)
{
    buffer_append_text(out, "\nServe, given a kubeconfig for each cluster:\n  bootgate serve --listen ");
    append_word(out, path_format("%s:%u", listen_host(&plan->host), plan->port).text);
    append_file(out, CONTINUED "--tls-cert-file ", plan, "server.crt");
    append_file(out, " --tls-private-key-file ", plan, "server.key");
    append_file(out, " --client-ca-file ", plan, "ca.crt");
    for (size_t i = 0; i < plan->named_clusters; i++)
        buffer_printf(out, CONTINUED "--kubeconfig %s=%s.kubeconfig", plan_cluster(plan, i),
                      plan_cluster(plan, i));
    buffer_append_text(out, "\n");
}

static void append_create_secret(const struct plan *plan, struct buffer *out)
{
    buffer_append_text(out, "  kubectl -n bootgate create secret generic bootgate-tls");
    append_file(out, CONTINUED "--from-file=tls.crt=", plan, "server.crt");
    append_file(out, " --from-file=tls.key=", plan, "server.key");
    append_file(out, " --from-file=ca.crt=", plan, "ca.crt");
}

/* In --cert, curl takes what follows a bare colon for a password, and fleet names hold one. */
static void append_curl_certificate(const struct plan *plan, const char *cluster, struct buffer *out)
{
    struct path path = path_format("%s/clusters/%s/client.crt", plan->folder.path, cluster);
    char escaped[2 * sizeof path.text];
    size_t size = 0;
    for (const char *at = path.text; *at; at++) {
        if (*at == ':' || *at == '\\')
            escaped[size++] = '\\';
        escaped[size++] = *at;
    }
    escaped[size] = '\0';
    append_word(out, escaped);
}

static void advise_curl(const struct plan *plan, const char *cluster, struct buffer *out)
{
    buffer_append_text(out,
                       "\nTry a review. This token is made up, so expect X-Bootgate-Reason: not-found.\n");
    append_file(out, "  curl -sSi --cacert ", plan, "ca.crt");
    buffer_append_text(out, " --cert ");
    append_curl_certificate(plan, cluster, out);
    append_file(out, " --key ", plan, path_format("clusters/%s/client.key", cluster).text);
    buffer_append_text(out, CONTINUED);
    append_word(out, plan_url(plan, cluster).text);
    buffer_append_text(out,
                       CONTINUED "-d '{\"apiVersion\":\"authentication.k8s.io/v1\",\"kind\":\"TokenReview\","
                                 "\"spec\":{\"token\":\"nobody.0000000000000000\"}}'\n");
}

static void advise_api_server(const struct plan *plan, const char *cluster, struct buffer *out)
{
    struct path name = path_format("clusters/%s/webhook.kubeconfig", cluster);
    struct path resolved;
    struct path absolute;
    const char *folder = realpath(plan->folder.path, resolved.text) ? resolved.text : plan->folder.path;
    printable_write(absolute.text, sizeof absolute.text,
                    span_of(path_format("%s/%s", folder, name.text).text), CONCEAL_TOKENS);
    buffer_printf(
        out,
        "\nCopy clusters/%s/ to each API server of that cluster, and give it these flags, with the copy's "
        "path.\nIn a running cluster, set the last one only after the others work.\n"
        "  --authentication-token-webhook-config-file=",
        cluster);
    append_word(out, absolute.text);
    buffer_append_text(out, "\n  --authentication-token-webhook-version=v1\n"
                            "  --authentication-token-webhook-cache-ttl=0s\n"
                            "  --enable-bootstrap-token-auth=false\n");
    append_file(out, "\nCheck it:\n  bootgate doctor --webhook-kubeconfig ", plan, name.text);
    buffer_append_text(out, "\n\nKeep ca.key to yourself: only init needs it.\n");
}

static void advise_renewal(const struct plan *plan, struct buffer *out)
{
    buffer_append_text(
        out, "\nCopy them, in any order. The old ones work until they expire, and nothing needs a restart.\n"
             "  server.crt, server.key       to bootgate\n"
             "  operator.crt, operator.key   to whoever runs status, tokens and explain\n"
             "  each client.crt, client.key  to that cluster's API servers, beside webhook.kubeconfig\n"
             "\nFor a Helm release:\n");
    append_create_secret(plan, out);
    buffer_append_text(out, CONTINUED "--dry-run=client -o yaml | kubectl replace -f -\n");
}

void plan_advise(const struct plan *plan, struct buffer *out)
{
    if (plan->renew) {
        advise_renewal(plan, out);
        return;
    }
    advise_serve(plan, out);
    buffer_append_text(
        out, "\nOr install the Helm chart as bootgate in the namespace bootgate, and make its Secret:\n");
    append_create_secret(plan, out);
    buffer_append_text(out, "\n");
    advise_curl(plan, plan_cluster(plan, 0), out);
    advise_api_server(plan, plan_cluster(plan, 0), out);
}
