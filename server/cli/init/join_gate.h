/* The text of the files that make a cluster's API servers ask bootgate about each joining node's CSR. The
 * caller checks the buffer for an overflow. */
#pragma once

#include "server/cli/init/plan.h"

#define ADMISSION_KUBECONFIG "admission.kubeconfig"
#define ADMISSION_CONFIGURATION "admission.yaml"
#define WEBHOOK_CONFIGURATION "join-gate.yaml"

/* The kubeconfig with the certificate that an API server shows to bootgate, and to no other webhook. */
void append_admission_kubeconfig(const struct server_address *address, struct buffer *out);

/* The file for --admission-control-config-file, and its one entry under `plugins`. */
void append_admission_configuration(const struct plan *plan, struct buffer *out);
void append_admission_plugin(const struct plan *plan, struct buffer *out);

/* The ValidatingWebhookConfiguration. The span is the CA's certificate as PEM. */
void append_webhook_configuration(const struct server_address *address, const char *cluster, struct span ca,
                                  struct buffer *out);
