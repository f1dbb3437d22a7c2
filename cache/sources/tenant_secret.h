/* What the management cluster says of one tenant, read from its Secret. Any thread may call these. */
#pragma once

#include "cache/fingerprint.h"
#include "cache/sources/preset.h"

struct tenant_secret {
    struct tenant_name name;
    struct fingerprint uid;
    struct fingerprint version;
    struct instant created; /* zero where the Secret does not say */

    struct fingerprint content; /* of the kubeconfig, or of the fault's text */
    struct buffer kubeconfig;
    struct problem *fault; /* in place of a kubeconfig; else NULL */
};

/* Both return false only when memory has run out: a Secret whose kubeconfig can't be read has a fault, which
 * fails only its own tenant. key is NULL for the preset's own. */
MUST_CHECK bool tenant_secret_read_metadata(const struct secret_object *object, struct tenant_secret *out);
MUST_CHECK bool tenant_secret_read_kubeconfig(const struct preset *preset, const char *key,
                                              const struct secret_object *object, struct tenant_secret *out);

/* Frees the kubeconfig and the fault. */
void tenant_secret_clear(struct tenant_secret *secret);
