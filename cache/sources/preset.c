#include "cache/sources/preset.h"

#include "cache/sources/sources.h"

#include <stdio.h>
#include <string.h>

static const struct preset presets[FLEET_MOST_DISCOVERIES] = {
    {.name = "cluster-api",
     .label = "cluster.x-k8s.io/cluster-name",
     .labels_other_secrets = true,
     .name_suffix = "-kubeconfig",
     .keys = {"value"}},
    {.name = "kamaji",
     .label = "kamaji.clastix.io/component",
     .label_value = "admin-kubeconfig",
     .name_suffix = "-admin-kubeconfig",
     .keys = {"admin.svc", "admin.conf"}},
    {.name = "secrets",
     .label = "sigs.k8s.io/multicluster-runtime-kubeconfig",
     .label_value = "true",
     .name_suffix = "",
     .keys = {"kubeconfig"}},
};

const struct preset *preset_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (strcmp(presets[i].name, name) == 0)
            return &presets[i];
    return NULL;
}

static struct span preset_label_of(const struct preset *preset, const struct secret_object *object)
{
    return json_text(json_member(json_member(object->json, "metadata"), "labels"), preset->label);
}

bool preset_labels_tenant(const struct preset *preset, const struct secret_object *object)
{
    struct span name = object_metadata(object->json, "name");
    struct span label = preset_label_of(preset, object);
    if (!span_take_suffix(&name, preset->name_suffix))
        return false;
    if (preset->label_value)
        return span_is(label, preset->label_value);
    return span_equal(label, name);
}

bool preset_tenant_name(const struct preset *preset, const struct secret_object *object,
                        struct tenant_name *out)
{
    struct span namespace = object_metadata(object->json, "namespace");
    struct span name = object_metadata(object->json, "name");
    if (!span_take_suffix(&name, preset->name_suffix))
        return false;
    if (!cluster_name_valid(namespace))
        return false;
    /* With a colon in its namespace, one tenant could spell another's name. */
    if (span_contains(namespace, ':'))
        return false;
    if (!cluster_name_valid(name))
        return false;
    int length = snprintf(out->text, sizeof out->text, "%.*s:%.*s", (int)namespace.size, namespace.data,
                          (int)name.size, name.data);
    return length < (int)sizeof out->text;
}

bool preset_near_miss(const struct preset *preset, const struct secret_object *object, struct problem *out)
{
    struct span name = object_metadata(object->json, "name");
    struct span tenant = preset_label_of(preset, object);
    if (preset->label_value) {
        if (!span_is(tenant, preset->label_value))
            return false;
        tenant = SPAN("NAME");
    }
    if (preset->labels_other_secrets) {
        /* The name must speak of both a kubeconfig and the cluster that the label names. */
        if (!memmem(name.data, name.size, "kubeconfig", strlen("kubeconfig")))
            return false;
        if (!memmem(name.data, name.size, tenant.data, tenant.size))
            return false;
        /* Providers of managed clusters write this second kubeconfig, for people. */
        if (span_take_suffix(&name, "-user-kubeconfig"))
            return false;
    }
    if (!cluster_name_valid(tenant))
        tenant = SPAN("NAME");
    problem_set(out, "passed over: it has the label %s, but --discover %s reads only a Secret named %.*s%s",
                preset->label, preset->name, (int)tenant.size, tenant.data, preset->name_suffix);
    return true;
}

static const char *preset_default_key(const struct preset *preset, const struct secret_object *object)
{
    if (preset->keys[1] && !secret_object_has(object, preset->keys[0]))
        return preset->keys[1];
    return preset->keys[0];
}

bool preset_read_kubeconfig(const struct preset *preset, const char *key, const struct secret_object *object,
                            struct buffer *out, struct problem *problem)
{
    if (secret_object_check(object, problem) != FORM_VALID)
        return problem_locate(problem, "the Secret can't be read");
    if (!key)
        key = preset_default_key(preset, object);
    secret_object_value(object, key, out);
    if (out->fault == BUFFER_FULL)
        return problem_too_large(problem, "the kubeconfig is over the limit of %zu MiB", out->limit / MIB);
    if (!buffer_ok(out))
        return problem_no_memory(problem);
    if (out->size == 0)
        return problem_set(problem, "the Secret has nothing under the key %s; see --discover-key", key);
    return true;
}
