/* --discover: watches a management cluster's kubeconfig Secrets, and tells tenants.c what they say. */
#include "auth/base/printable.h"
#include "cache/kube/reflector.h"
#include "cache/kube/url.h"
#include "cache/sources/kubeconfig_file.h"
#include "cache/sources/sources.h"
#include "cache/sources/tenants.h"

#include <stdlib.h>
#include <utlist.h>

#define COLLECTION_LIMIT (64 * KIB)
enum {
    MOST_NEAR_MISSES = 100 /* reported from one list to the next */
};

struct discovery {
    struct fleet *fleet;
    struct discovery_options options;
    struct buffer collection;
    struct buffer probe;
    struct secret_handler handler;
    struct reflector *reflector;
    struct tenants *tenants;
    uint64_t batches_created;
    uint64_t counted_list;
    unsigned near_misses; /* reported since that list began */
};

/* A Secret that looks meant for discovery, which passes over it. All three are printable. */
struct near_miss {
    char namespace[CLUSTER_NAME_LONGEST];
    char name[CLUSTER_NAME_LONGEST];
    struct problem why;
    struct near_miss *next;
};

struct tenant_change {
    struct tenant_secret secret; /* only its name is set where the tenant is gone */
    bool is_gone;
    struct tenant_change *prev, *next;
};

struct tenant_batch {
    const struct preset *preset;
    const char *key;
    uint64_t number; /* from 1 */
    struct tenant_change *changes;
    struct near_miss *near_misses;
    unsigned near_miss_count; /* including those already reported */
};

static void *tenant_batch_create(void *context)
{
    struct discovery *discovery = context;
    struct tenant_batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return NULL;
    discovery->batches_created++;
    batch->preset = discovery->options.preset;
    batch->key = discovery->options.key;
    batch->number = discovery->batches_created;
    return batch;
}

static void tenant_batch_drop_first(struct tenant_batch *batch)
{
    struct tenant_change *change = batch->changes;
    DL_DELETE(batch->changes, change);
    tenant_secret_clear(&change->secret);
    free(change);
}

static void tenant_batch_drop_near_misses(struct tenant_batch *batch)
{
    while (batch->near_misses) {
        struct near_miss *next = batch->near_misses->next;
        free(batch->near_misses);
        batch->near_misses = next;
    }
}

static void tenant_batch_free(void *context)
{
    struct tenant_batch *batch = context;
    while (batch->changes)
        tenant_batch_drop_first(batch);
    tenant_batch_drop_near_misses(batch);
    free(batch);
}

static bool tenant_batch_add_change(struct tenant_batch *batch, const struct secret_object *object,
                                    bool is_gone, struct problem *problem)
{
    struct tenant_name name;
    if (!preset_tenant_name(batch->preset, object, &name))
        return true;
    struct tenant_change *change = calloc(1, sizeof *change);
    if (!change)
        return problem_no_memory(problem);
    change->secret.name = name;
    change->is_gone = is_gone;
    DL_APPEND(batch->changes, change);
    if (is_gone)
        return true;
    if (!tenant_secret_read_metadata(object, &change->secret))
        return problem_no_memory(problem);
    if (batch->preset->labels_other_secrets)
        return true;
    if (!tenant_secret_read_kubeconfig(batch->preset, batch->key, object, &change->secret))
        return problem_no_memory(problem);
    return true;
}

static bool tenant_batch_note_near_miss(struct tenant_batch *batch, const struct secret_object *object)
{
    struct problem why;
    if (batch->near_miss_count == MOST_NEAR_MISSES)
        return true;
    if (!preset_near_miss(batch->preset, object, &why))
        return true;
    struct near_miss *miss = malloc(sizeof *miss);
    if (!miss)
        return false;
    printable_write(miss->namespace, sizeof miss->namespace, object_metadata(object->json, "namespace"),
                    CONCEAL_TOKENS);
    printable_write(miss->name, sizeof miss->name, object_metadata(object->json, "name"), CONCEAL_TOKENS);
    miss->why = why;
    LL_APPEND(batch->near_misses, miss);
    batch->near_miss_count++;
    return true;
}

static bool tenant_batch_add(void *context, const struct secret_object *object, struct problem *problem)
{
    struct tenant_batch *batch = context;
    if (object_metadata(object->json, "name").size == 0)
        return problem_set(problem, "an item has no name");
    /* A Secret whose label has changed may still match the selector, and be a tenant's no longer. */
    bool is_gone = !preset_labels_tenant(batch->preset, object);
    if (is_gone) {
        if (!tenant_batch_note_near_miss(batch, object))
            return problem_no_memory(problem);
    }
    return tenant_batch_add_change(batch, object, is_gone, problem);
}

static bool tenant_batch_add_deletion(void *batch, const struct secret_object *object,
                                      struct problem *problem)
{
    return tenant_batch_add_change(batch, object, true, problem);
}

static void report_near_misses(struct discovery *discovery, struct tenant_batch *batch, uint64_t list)
{
    if (list > discovery->counted_list) {
        discovery->counted_list = list;
        discovery->near_misses = 0;
    }
    for (const struct near_miss *miss = batch->near_misses; miss; miss = miss->next) {
        if (discovery->near_misses == MOST_NEAR_MISSES)
            break;
        discovery->near_misses++;
        observer_notify(&discovery->fleet->observer, (struct event){.type = EVENT_BAD_OBJECT,
                                                                    .is_fault = true,
                                                                    .message = miss->why.text,
                                                                    .source = "--discover",
                                                                    .kind = "Secret",
                                                                    .namespace = miss->namespace,
                                                                    .name = miss->name});
    }
    tenant_batch_drop_near_misses(batch);
}

static bool apply_changes(struct discovery *discovery, struct tenant_batch *batch, uint64_t list,
                          struct problem *problem)
{
    report_near_misses(discovery, batch, list);
    while (batch->changes) {
        struct tenant_change *change = batch->changes;
        if (change->is_gone)
            tenants_remove(discovery->tenants, change->secret.name.text);
        else if (!tenants_update(discovery->tenants, &change->secret, list))
            return problem_no_memory(problem);
        tenant_batch_drop_first(batch);
    }
    return true;
}

/* Each page is applied as it comes, so that a relist need not hold every kubeconfig at once. */
static bool discovery_apply_page(void *discovery, void *context, struct problem *problem)
{
    struct tenant_batch *batch = context;
    return apply_changes(discovery, batch, batch->number, problem);
}

static bool discovery_apply_list(void *context, void *list, struct problem *problem)
{
    (void)problem;
    const struct discovery *discovery = context;
    const struct tenant_batch *batch = list;
    tenants_keep_listed(discovery->tenants, batch->number);
    return true;
}

static bool discovery_apply_event(void *discovery, void *batch, struct problem *problem)
{
    return apply_changes(discovery, batch, 0, problem);
}

static const struct secret_handler discovery_handler = {
    .batch_create = tenant_batch_create,
    .batch_add = tenant_batch_add,
    .batch_add_deletion = tenant_batch_add_deletion,
    .batch_free = tenant_batch_free,
    .apply_page = discovery_apply_page,
    .apply_list = discovery_apply_list,
    .apply_event = discovery_apply_event,
};

static void *discovery_load_kubeconfig(void *context, struct file_set *files, struct problem *problem)
{
    const struct discovery *discovery = context;
    return kubeconfig_file_load(discovery->options.kubeconfig, files, problem);
}

static bool discovery_use_kubeconfig(void *context, void *loaded, struct problem *problem)
{
    (void)problem;
    const struct discovery *discovery = context;
    struct endpoint *endpoint = loaded;
    discovery->fleet->discovery_credentials_expire = endpoint->certificate_expires.micros;
    tenants_use(discovery->tenants, endpoint);
    reflector_use(discovery->reflector, endpoint);
    return true;
}

static void discovery_stop(void *context)
{
    struct discovery *discovery = context;
    reflector_stop(discovery->reflector);
    tenants_stop(discovery->tenants);
}

static void discovery_free(void *context)
{
    struct discovery *discovery = context;
    buffer_free(&discovery->collection);
    buffer_free(&discovery->probe);
    free(discovery);
}

/* The management cluster's own kubeconfig is a file, and is followed like any other. */
static const struct follower_type discovery_follower = {
    .kind = "kubeconfig",
    .load = discovery_load_kubeconfig,
    .apply = discovery_use_kubeconfig,
    .discard = kubeconfig_file_discard,
    .stop = discovery_stop,
    .release = discovery_free,
};

static struct buffer collection_of(const struct discovery_options *options)
{
    const struct preset *preset = options->preset;
    struct buffer path = buffer_with_limit(COLLECTION_LIMIT);
    buffer_append_text(&path, "/api/v1");
    if (options->namespace)
        buffer_printf(&path, "/namespaces/%s", options->namespace);
    buffer_append_text(&path, "/secrets?labelSelector=");
    url_append_escaped(&path, span_of(preset->label));
    if (preset->label_value)
        buffer_printf(&path, "%%3D%s", preset->label_value);
    if (options->selector) {
        buffer_append_text(&path, "%2C");
        url_append_escaped(&path, span_of(options->selector));
    }
    return path;
}

/* Within one namespace, since across all of them the API server would have to read every Secret. */
static struct buffer probe_of(const struct discovery_options *options)
{
    const char *scope = "default";
    if (options->namespace)
        scope = options->namespace;
    struct buffer path = buffer_with_limit(COLLECTION_LIMIT);
    buffer_printf(&path, "/api/v1/namespaces/%s/secrets?fieldSelector=%s", scope, PROBE_FIELD_SELECTOR);
    return path;
}

static void discovery_hurry(void *context)
{
    const struct discovery *discovery = context;
    reflector_hurry(discovery->reflector);
}

bool source_add_discovery(struct fleet *fleet, const struct discovery_options *options,
                          struct problem *problem)
{
    struct discovery *discovery = malloc(sizeof *discovery);
    if (!discovery)
        return problem_no_memory(problem);
    *discovery = (struct discovery){.fleet = fleet, .options = *options};
    discovery->collection = collection_of(options);
    discovery->probe = probe_of(options);
    discovery->tenants = tenants_create(fleet, options->preset, options->key);
    discovery->handler = discovery_handler;
    discovery->handler.metadata_only = options->preset->labels_other_secrets;
    discovery->reflector = reflector_create(&(struct reflector_options){
        .transfers = &fleet->transfers,
        .rate_limiter = &fleet->rate_limiter,
        .decode_queue = &fleet->decode_queue,
        .collection = buffer_text(&discovery->collection),
        .probe = buffer_text(&discovery->probe),
        .freshness = fleet_add_discovery(fleet, options->preset->name, discovery_hurry, discovery),
        .handler = &discovery->handler,
        .context = discovery,
    });
    if (!buffer_ok(&discovery->collection) || !buffer_ok(&discovery->probe) || !discovery->tenants ||
        !discovery->reflector) {
        discovery_stop(discovery);
        discovery_free(discovery);
        return problem_no_memory(problem);
    }
    const char *source = options->kubeconfig;
    if (!source)
        source = "--discover";
    return follow_now(&fleet->followers, &discovery_follower, discovery, source, problem);
}
