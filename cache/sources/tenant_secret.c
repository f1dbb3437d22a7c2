#include "cache/sources/tenant_secret.h"

#include "cache/files/file_set.h"

#include <stdlib.h>

bool tenant_secret_read_metadata(const struct secret_object *object, struct tenant_secret *out)
{
    if (!instant_parse(object_metadata(object->json, "creationTimestamp"), &out->created))
        out->created = (struct instant){0};
    if (!fingerprint_of(object_metadata(object->json, "uid"), &out->uid))
        return false;
    return fingerprint_of(object_metadata(object->json, "resourceVersion"), &out->version);
}

bool tenant_secret_read_kubeconfig(const struct preset *preset, const char *key,
                                   const struct secret_object *object, struct tenant_secret *out)
{
    struct problem fault;
    out->kubeconfig = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    if (preset_read_kubeconfig(preset, key, object, &out->kubeconfig, &fault))
        return fingerprint_of(buffer_span(&out->kubeconfig), &out->content);
    if (fault.no_memory)
        return false;
    out->fault = malloc(sizeof fault);
    if (!out->fault)
        return false;
    *out->fault = fault;
    return fingerprint_of(span_of(fault.text), &out->content);
}

void tenant_secret_clear(struct tenant_secret *secret)
{
    buffer_free(&secret->kubeconfig);
    free(secret->fault);
    secret->fault = NULL;
}
