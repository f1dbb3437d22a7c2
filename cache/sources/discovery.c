/* --discover: a cluster for each kubeconfig Secret in a management cluster.
 * The sink runs inside libcurl, where no transfer may start or end, and checking a key takes milliseconds.
 * So it only notes what each tenant should become, and a timer brings that about, a few tenants at a time. */
#include "cache/clock.h"
#include "cache/kube/kubeconfig.h"
#include "cache/kube/url.h"
#include "cache/sources/kubeconfig_file.h"
#include "cache/sources/member.h"
#include "cache/sources/preset.h"
#include "cache/sources/sources.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#define COLLECTION_LIMIT (64 * KIB)
#define TIME_SLICE (2 * MILLISECOND)

struct tenant {
    UT_hash_handle hh;
    struct member member;
    struct fingerprint uid;  /* of its Secret */
    struct fingerprint seen; /* of the kubeconfig last noted */
    bool listed;             /* by the list under way */
    bool failed;             /* that kubeconfig is not in force, and this has been reported */

    /* What is yet to be done. */
    bool queued;
    bool is_gone;
    bool is_new; /* another Secret has the name now, so nothing is inherited */
    struct buffer kubeconfig;
    struct problem *fault; /* in place of a kubeconfig */
    struct tenant *prev, *next;
    char name[];
};

struct discovery {
    struct fleet *fleet;
    struct discovery_options options;
    struct buffer collection;
    struct reflector *reflector;
    struct tenant *tenants;
    struct tenant *queue;
    uv_timer_t timer;
    unsigned holders; /* the follower and the timer */
};

static void drop_pending(struct tenant *tenant)
{
    buffer_free(&tenant->kubeconfig);
    free(tenant->fault);
    tenant->fault = NULL;
}

static void remove_tenant(struct discovery *discovery, struct tenant *tenant)
{
    member_leave(&tenant->member);
    drop_pending(tenant);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the table holds this tenant, so it exists */
    HASH_DELETE(hh, discovery->tenants, tenant);
    free(tenant);
}

static void update_tenant(struct discovery *discovery, struct tenant *tenant)
{
    if (tenant->is_new)
        member_expect(&tenant->member, tenant->name);
    tenant->is_new = false;
    bool is_first = !tenant->member.reflector;
    struct problem problem;
    struct endpoint *endpoint = NULL;
    if (tenant->fault)
        problem = *tenant->fault;
    else if (!(endpoint = kubeconfig_parse_untrusted(buffer_span(&tenant->kubeconfig), &problem)))
        problem_locate(&problem, "kubeconfig");
    drop_pending(tenant);

    bool ok = endpoint && member_use(&tenant->member, tenant->name, endpoint, &problem);
    if (!ok)
        member_fail(&tenant->member, tenant->name, &problem);
    if (ok ? !is_first : !tenant->failed)
        observer_reload(&discovery->fleet->observer, "kubeconfig", tenant->name, ok ? NULL : &problem);
    tenant->failed = !ok;
}

static void work_through_queue(uv_timer_t *timer)
{
    struct discovery *discovery = timer->data;
    for (int64_t until = clock_monotonic() + TIME_SLICE; discovery->queue && clock_monotonic() < until;) {
        struct tenant *tenant = discovery->queue;
        DL_DELETE(discovery->queue, tenant);
        tenant->queued = false;
        if (tenant->is_gone)
            remove_tenant(discovery, tenant);
        else
            update_tenant(discovery, tenant);
    }
    if (discovery->queue)
        (void)uv_timer_start(timer, work_through_queue, 1, 0);
}

/* A tenant that is gone or replaced goes first, since until then its old tokens still answer. */
static void enqueue(struct discovery *discovery, struct tenant *tenant)
{
    if (tenant->queued)
        DL_DELETE(discovery->queue, tenant);
    tenant->queued = true;
    if (tenant->is_gone || tenant->is_new)
        DL_PREPEND(discovery->queue, tenant);
    else
        DL_APPEND(discovery->queue, tenant);
    (void)uv_timer_start(&discovery->timer, work_through_queue, 0, 0);
}

static struct tenant *find_tenant(const struct discovery *discovery, const char *name)
{
    struct tenant *tenant;
    HASH_FIND_STR(discovery->tenants, name, tenant);
    return tenant;
}

static struct tenant *add_tenant(struct discovery *discovery, const char *name, struct fingerprint uid)
{
    size_t length = strlen(name);
    struct tenant *tenant = calloc(1, sizeof *tenant + length + 1);
    if (!tenant)
        return NULL;
    memcpy(tenant->name, name, length + 1);
    HASH_ADD_KEYPTR(hh, discovery->tenants, tenant->name, (unsigned)length, tenant);
    if (!tenant->hh.tbl) {
        free(tenant);
        return NULL;
    }
    tenant->member = member_of(discovery->fleet, RANK_DISCOVERY, "--discover");
    tenant->uid = uid;
    /* At once, so that a live discovery never calls this name unknown. The lowest rank stops no transfer. */
    member_expect(&tenant->member, name);
    return tenant;
}

static bool note_kubeconfig(struct discovery *discovery, struct tenant *tenant,
                            const struct secret_object *object)
{
    struct buffer kubeconfig = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    struct problem fault;
    bool readable = preset_read_kubeconfig(discovery->options.preset, discovery->options.key, object,
                                           &kubeconfig, &fault);
    struct fingerprint seen;
    bool ok = (readable || !fault.no_memory) &&
              fingerprint_of(readable ? buffer_span(&kubeconfig) : span_of(fault.text), &seen);
    bool differs = ok && (tenant->is_new || !fingerprint_equal(&seen, &tenant->seen));
    /* One that failed is tried again: its name may be free now, or a library may have lacked memory. */
    bool changed = differs || (ok && (tenant->failed || !tenant->member.claim.cluster));
    struct problem *kept_fault = changed && !readable ? malloc(sizeof fault) : NULL;
    if (!changed || (!readable && !kept_fault)) {
        buffer_free(&kubeconfig);
        return ok && !changed;
    }
    drop_pending(tenant);
    tenant->kubeconfig = kubeconfig;
    tenant->fault = kept_fault ? memcpy(kept_fault, &fault, sizeof fault) : NULL;
    tenant->seen = seen;
    tenant->failed = tenant->failed && !differs;
    enqueue(discovery, tenant);
    return true;
}

static void note_gone(struct discovery *discovery, struct tenant *tenant)
{
    tenant->is_gone = true;
    enqueue(discovery, tenant);
}

static void note_deletion(void *context, const struct secret_object *object)
{
    struct discovery *discovery = context;
    struct tenant_name name;
    struct tenant *tenant = preset_tenant_name(discovery->options.preset, object, &name)
                                ? find_tenant(discovery, name.text)
                                : NULL;
    if (tenant)
        note_gone(discovery, tenant);
}

static bool note_secret(void *context, const struct secret_object *object, struct problem *problem)
{
    struct discovery *discovery = context;
    struct tenant_name name;
    struct fingerprint uid;
    if (object_metadata(object->json, "name").size == 0)
        return problem_set(problem, "an item has no name");
    if (!preset_labels_tenant(discovery->options.preset, object) ||
        !preset_tenant_name(discovery->options.preset, object, &name)) {
        note_deletion(discovery, object);
        return true;
    }
    struct tenant *tenant = find_tenant(discovery, name.text);
    if (!fingerprint_of(object_metadata(object->json, "uid"), &uid) ||
        (!tenant && !(tenant = add_tenant(discovery, name.text, uid))))
        return problem_no_memory(problem);
    tenant->is_new = tenant->is_new || tenant->is_gone || !fingerprint_equal(&uid, &tenant->uid);
    tenant->is_gone = false;
    tenant->uid = uid;
    tenant->listed = true;
    return note_kubeconfig(discovery, tenant, object) || problem_no_memory(problem);
}

static void list_reset(void *context)
{
    const struct discovery *discovery = context;
    for (struct tenant *tenant = discovery->tenants; tenant; tenant = tenant->hh.next)
        tenant->listed = false;
}

static bool list_finish(void *context, struct problem *problem)
{
    (void)problem;
    struct discovery *discovery = context;
    for (struct tenant *tenant = discovery->tenants; tenant; tenant = tenant->hh.next)
        if (!tenant->listed)
            note_gone(discovery, tenant);
    return true;
}

static void *load(void *context, struct file_set *files, struct problem *problem)
{
    return kubeconfig_file_load(((const struct discovery *)context)->options.kubeconfig, files, problem);
}

static bool apply(void *context, void *endpoint, struct problem *problem)
{
    (void)problem;
    const struct discovery *discovery = context;
    discovery->fleet->discovery_credentials_expire =
        ((struct endpoint *)endpoint)->certificate_expires.micros;
    reflector_use(discovery->reflector, endpoint);
    return true;
}

static void release(void *context)
{
    struct discovery *discovery = context;
    if (--discovery->holders > 0)
        return;
    buffer_free(&discovery->collection);
    free(discovery);
}

static void on_timer_closed(uv_handle_t *timer)
{
    release(timer->data);
}

static void stop(void *context)
{
    struct discovery *discovery = context;
    reflector_stop(discovery->reflector);
    while (discovery->tenants)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it leaves the table before it is freed */
        remove_tenant(discovery, discovery->tenants);
    uv_close((uv_handle_t *)&discovery->timer, on_timer_closed);
}

static struct buffer collection_of(const struct discovery_options *options)
{
    const struct preset *preset = options->preset;
    struct buffer path = buffer_with_limit(COLLECTION_LIMIT);
    buffer_append_text(&path, options->namespace ? "/api/v1/namespaces/" : "/api/v1");
    buffer_append_text(&path, options->namespace);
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

bool source_add_discovery(struct fleet *fleet, const struct discovery_options *options,
                          struct problem *problem)
{
    static const struct sink sink = {list_reset, note_secret, list_finish, note_secret, note_deletion, NULL};
    static const struct follower_type type = {.kind = "kubeconfig",
                                              .load = load,
                                              .apply = apply,
                                              .discard = kubeconfig_file_discard,
                                              .stop = stop,
                                              .release = release};
    struct discovery *discovery = malloc(sizeof *discovery);
    if (!discovery)
        return problem_no_memory(problem);
    *discovery = (struct discovery){
        .fleet = fleet, .options = *options, .collection = collection_of(options), .holders = 2};
    (void)uv_timer_init(fleet->timer.loop, &discovery->timer);
    discovery->timer.data = discovery;
    struct freshness *freshness = &fleet->discoveries[fleet->discovery_count++];
    freshness_init(freshness, fleet->registry.max_staleness, &fleet->observer,
                   (struct event){.type = EVENT_DISCOVERY_STATE, .source = options->preset->name});
    discovery->reflector = reflector_create(
        &(struct reflector_options){&fleet->transfers, &fleet->rate_limiter,
                                    buffer_text(&discovery->collection), freshness, &sink, discovery});
    if (discovery->reflector && buffer_ok(&discovery->collection))
        return follow_now(&fleet->followers, &type, discovery,
                          options->kubeconfig ? options->kubeconfig : "--discover", problem);
    stop(discovery);
    release(discovery);
    return problem_no_memory(problem);
}
