/* How each kind of management cluster marks and names its tenants' kubeconfig Secrets. */
#pragma once

#include "cache/decode/secret_object.h"
#include "cache/store/cluster.h"

struct preset {
    const char *name;
    const char *label;
    const char *label_value; /* NULL where the value is the tenant's name */
    /* The label is on CA keys and bootstrap data too, so only metadata is watched. */
    bool labels_other_secrets;
    const char *name_suffix;
    const char *keys[2]; /* the kubeconfig is under the first of these that the Secret has */
};

struct tenant_name {
    char text[CLUSTER_NAME_LONGEST + 1];
};

/* Other Secrets may carry the preset's label, so a Secret is a tenant's kubeconfig only if both of these
 * return true. The tenant's name is NAMESPACE:NAME. */
MUST_CHECK bool preset_labels_tenant(const struct preset *preset, const struct secret_object *object);
MUST_CHECK bool preset_tenant_name(const struct preset *preset, const struct secret_object *object,
                                   struct tenant_name *out);

/* Whether a labelled Secret that is no tenant's kubeconfig was probably meant to be. If so, out says why not.
 */
bool preset_near_miss(const struct preset *preset, const struct secret_object *object, struct problem *out);

/* Appends the Secret's kubeconfig. key is NULL for the preset's own. */
MUST_CHECK bool preset_read_kubeconfig(const struct preset *preset, const char *key,
                                       const struct secret_object *object, struct buffer *out,
                                       struct problem *problem);
