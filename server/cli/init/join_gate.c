/* No host, cluster name or mount path can hold a character that is special in quoted YAML. */
#include "server/cli/init/join_gate.h"

#include <openssl/evp.h>
#include <sys/param.h>

/* kube-apiserver picks the user whose name is the webhook's HOST:PORT. */
void append_admission_kubeconfig(const struct server_address *address, struct buffer *out)
{
    buffer_printf(out,
                  "# Add no current-context: every other admission webhook would be shown this certificate.\n"
                  "apiVersion: v1\n"
                  "kind: Config\n"
                  "users:\n"
                  "  - name: \"%s\"\n"
                  "    user:\n"
                  "      client-certificate: client.crt\n"
                  "      client-key: client.key\n",
                  server_address_format(address).text);
}

void append_admission_plugin(const struct plan *plan, struct buffer *out)
{
    buffer_printf(out,
                  "  - name: ValidatingAdmissionWebhook\n"
                  "    configuration:\n"
                  "      apiVersion: apiserver.config.k8s.io/v1\n"
                  "      kind: WebhookAdmissionConfiguration\n"
                  "      kubeConfigFile: \"%s/" ADMISSION_KUBECONFIG "\"\n",
                  plan->mount_path.text);
}

void append_admission_configuration(const struct plan *plan, struct buffer *out)
{
    buffer_append_text(out, "apiVersion: apiserver.config.k8s.io/v1\n"
                            "kind: AdmissionConfiguration\n"
                            "plugins:\n");
    append_admission_plugin(plan, out);
}

static void append_base64(struct buffer *out, struct span bytes)
{
    enum {
        GROUP = 3
    };
    for (size_t done = 0; done < bytes.size; done += GROUP) {
        unsigned char encoded[sizeof "AAAA"];
        size_t size = MIN(bytes.size - done, (size_t)GROUP);
        (void)EVP_EncodeBlock(encoded, (const unsigned char *)bytes.data + done, (int)size);
        buffer_append_text(out, (const char *)encoded);
    }
}

/* The timeout is the longest that Kubernetes allows, so that a request which bootgate holds for --max-wait
 * still gets bootgate's own answer. */
void append_webhook_configuration(const struct server_address *address, const char *cluster, struct span ca,
                                  struct buffer *out)
{
    buffer_printf(out,
                  "apiVersion: admissionregistration.k8s.io/v1\n"
                  "kind: ValidatingWebhookConfiguration\n"
                  "metadata:\n"
                  "  name: bootgate\n"
                  "webhooks:\n"
                  "  - name: join-gate.bootgate.internal\n"
                  "    admissionReviewVersions: [v1]\n"
                  "    rules:\n"
                  "      - apiGroups: [certificates.k8s.io]\n"
                  "        apiVersions: [v1]\n"
                  "        resources: [certificatesigningrequests]\n"
                  "        operations: [CREATE]\n"
                  "    # A node renews its certificate as itself, so renewals never depend on bootgate.\n"
                  "    matchConditions:\n"
                  "      - name: is-from-a-bootstrap-token\n"
                  "        expression: request.userInfo.username.startsWith('system:bootstrap:')\n"
                  "    failurePolicy: Fail\n"
                  "    sideEffects: None\n"
                  "    timeoutSeconds: 30\n"
                  "    clientConfig:\n"
                  "      url: \"%s\"\n"
                  "      caBundle: ",
                  server_address_url(address, cluster, "admit").text);
    append_base64(out, ca);
    buffer_append_text(out, "\n");
}
