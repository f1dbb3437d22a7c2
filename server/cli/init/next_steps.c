/* The commands that init prints for the user to paste. Every path in them is quoted for a shell. */
#include "auth/base/printable.h"
#include "server/cli/init/join_gate.h"

#include <stdlib.h>
#include <string.h>

#define NEXT_LINE " \\\n    "

static bool is_plain_in_shell(char byte)
{
    return is_letter_or_digit(byte) || span_contains(SPAN("_-./:=@"), byte);
}

static void append_shell_word(struct buffer *out, const char *word)
{
    if (span_all(span_of(word), is_plain_in_shell)) {
        buffer_append_text(out, word);
        return;
    }
    buffer_append_text(out, "'");
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            buffer_append_text(out, "'\\''");
        else
            buffer_append(out, at, 1);
    }
    buffer_append_text(out, "'");
}

static void append_file_argument(struct buffer *out, const char *before, const struct plan *plan,
                                 const char *name)
{
    buffer_append_text(out, before);
    append_shell_word(out, path_format("%s/%s", plan->folder.path, name).text);
}

/* Callers that use the usual loopback names need no other interface. Any other host may be on any of them. */
static const char *listen_host(const struct host *host)
{
    if (strcmp(host->text, "localhost") == 0 || strcmp(host->text, "127.0.0.1") == 0)
        return "127.0.0.1";
    if (strcmp(host->text, "::1") == 0)
        return "[::1]";
    if (host_is_ipv6(host))
        return "[::]";
    return "0.0.0.0";
}

static void append_serve_step(const struct plan *plan, struct buffer *out)
{
    buffer_append_text(out, "\nServe, given a kubeconfig for each cluster:\n  bootgate serve --listen ");
    append_shell_word(out, path_format("%s:%u", listen_host(&plan->address.host), plan->address.port).text);
    append_file_argument(out, NEXT_LINE "--tls-cert-file ", plan, "server.crt");
    append_file_argument(out, " --tls-private-key-file ", plan, "server.key");
    append_file_argument(out, " --client-ca-file ", plan, "ca.crt");
    for (size_t i = 0; i < plan->named_clusters; i++)
        buffer_printf(out, NEXT_LINE "--kubeconfig %s=%s.kubeconfig", plan_cluster(plan, i),
                      plan_cluster(plan, i));
    buffer_append_text(out, "\n");
}

static void append_create_secret(const struct plan *plan, struct buffer *out)
{
    buffer_append_text(out, "  kubectl -n bootgate create secret generic bootgate-tls");
    append_file_argument(out, NEXT_LINE "--from-file=tls.crt=", plan, "server.crt");
    append_file_argument(out, " --from-file=tls.key=", plan, "server.key");
    append_file_argument(out, " --from-file=ca.crt=", plan, "ca.crt");
}

/* In --cert, curl takes what follows a bare colon for a password, and a cluster's name can hold one. */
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
    append_shell_word(out, escaped);
}

static void append_curl_step(const struct plan *plan, const char *cluster, struct buffer *out)
{
    buffer_append_text(out,
                       "\nTry a review. This token is made up, so expect X-Bootgate-Reason: not-found.\n");
    append_file_argument(out, "  curl -sSi --cacert ", plan, "ca.crt");
    buffer_append_text(out, " --cert ");
    append_curl_certificate(plan, cluster, out);
    append_file_argument(out, " --key ", plan, path_format("clusters/%s/client.key", cluster).text);
    buffer_append_text(out, NEXT_LINE);
    struct server_address address = plan_cluster_address(plan, cluster);
    append_shell_word(out, server_address_url(&address, cluster, "authenticate").text);
    buffer_append_text(out,
                       NEXT_LINE "-d '{\"apiVersion\":\"authentication.k8s.io/v1\",\"kind\":\"TokenReview\","
                                 "\"spec\":{\"token\":\"nobody.0000000000000000\"}}'\n");
}

static void append_api_server_step(const struct plan *plan, const char *cluster, struct buffer *out)
{
    struct path name = path_format("clusters/%s/webhook.kubeconfig", cluster);
    struct path resolved;
    struct path absolute;
    const char *folder = realpath(plan->folder.path, resolved.text);
    if (!folder)
        folder = plan->folder.path;
    printable_write(absolute.text, sizeof absolute.text,
                    span_of(path_format("%s/%s", folder, name.text).text), CONCEAL_TOKENS);
    buffer_printf(
        out,
        "\nCopy clusters/%s/ to each API server of that cluster, and give it these flags, with the copy's "
        "path.\nIn a running cluster, set the last one only after the others work.\n"
        "  --authentication-token-webhook-config-file=",
        cluster);
    append_shell_word(out, absolute.text);
    buffer_append_text(out, "\n  --authentication-token-webhook-version=v1\n"
                            "  --authentication-token-webhook-cache-ttl=0s\n"
                            "  --enable-bootstrap-token-auth=false\n");
    append_file_argument(out, "\nCheck it:\n  bootgate doctor --webhook-kubeconfig ", plan, name.text);
    buffer_append_text(out, "\n");
}

static void append_join_gate_step(const struct plan *plan, const char *cluster, struct buffer *out)
{
    const char *mount = plan->mount_path.text;
    buffer_printf(out,
                  "\nThe join gate keeps a token from taking another node's name. It works with or without "
                  "those flags.\n"
                  "Each API server must see clusters/%s/ at %s, and have this flag:\n"
                  "  --admission-control-config-file=%s/" ADMISSION_CONFIGURATION "\n"
                  "If it has that flag already, keep its file and add this under plugins:\n",
                  cluster, mount, mount);
    append_admission_plugin(plan, out);
    buffer_printf(out,
                  "If that plugin is there too, add the user in " ADMISSION_KUBECONFIG
                  " to the kubeconfig that it names,\n"
                  "with %s/ before client.crt and client.key.\n"
                  "Let bootgate's kubeconfig for that cluster get Nodes. Last, switch the gate on there:\n",
                  mount);
    append_file_argument(out, "  kubectl apply -f ", plan,
                         path_format("clusters/%s/" WEBHOOK_CONFIGURATION, cluster).text);
    buffer_append_text(out, "\n");
}

static void append_renewal_step(const struct plan *plan, struct buffer *out)
{
    buffer_append_text(
        out, "\nCopy them, in any order. The old ones work until they expire, and nothing needs a restart.\n"
             "  server.crt, server.key       to bootgate\n"
             "  operator.crt, operator.key   to whoever runs status, tokens and explain\n"
             "  each client.crt, client.key  to that cluster's API servers, beside webhook.kubeconfig\n"
             "\nFor a Helm release:\n");
    append_create_secret(plan, out);
    buffer_append_text(out, NEXT_LINE "--dry-run=client -o yaml | kubectl replace -f -\n");
}

void plan_append_next_steps(const struct plan *plan, struct buffer *out)
{
    if (plan->renew) {
        append_renewal_step(plan, out);
        return;
    }
    append_serve_step(plan, out);
    buffer_append_text(
        out, "\nOr install the Helm chart as bootgate in the namespace bootgate, and make its Secret:\n");
    append_create_secret(plan, out);
    buffer_append_text(out, "\n");
    append_curl_step(plan, plan_cluster(plan, 0), out);
    append_api_server_step(plan, plan_cluster(plan, 0), out);
    append_join_gate_step(plan, plan_cluster(plan, 0), out);
    buffer_append_text(out, "\nKeep ca.key to yourself: only init needs it.\n");
}
