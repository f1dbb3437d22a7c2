#include "cache/sources/tenants.h"

#include "cache/clock.h"
#include "cache/kube/kubeconfig.h"
#include "cache/name_table.h"
#include "cache/sources/kubeconfig_fetch.h"
#include "cache/sources/watched_cluster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define TIME_SLICE (2 * MILLISECOND)

struct tenant {
    struct watched_cluster watched; /* first, so that a pointer to one is a pointer to the other */
    struct tenants *tenants;
    struct fingerprint uid;     /* of its Secret */
    struct fingerprint content; /* of the kubeconfig last queued */
    uint64_t last_list;
    bool failure_reported; /* that kubeconfig is not in force, and the observer has been told */
    struct kubeconfig_fetch fetch;
    bool fetch_failure_reported;
    bool is_failing; /* the observer last heard of a failure, of either sort */

    /* While it is queued, one of these waits to be put in force. */
    struct buffer kubeconfig;
    struct problem *fault;
    bool queued;
    struct tenant *prev, *next;
    char name[];
};

struct tenants {
    struct fleet *fleet;
    struct kubeconfig_fetch_options fetching;
    struct name_table by_name;
    struct tenant *queue;
    uv_timer_t timer;
};

static void tenant_dequeue(struct tenants *tenants, struct tenant *tenant)
{
    if (tenant->queued)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): this tenant is in the queue */
        DL_DELETE(tenants->queue, tenant);
    tenant->queued = false;
    buffer_free(&tenant->kubeconfig);
    free(tenant->fault);
    tenant->fault = NULL;
}

static bool tenant_connect(struct tenant *tenant, struct problem *problem)
{
    if (tenant->fault) {
        *problem = *tenant->fault;
        return false;
    }
    struct endpoint *endpoint = kubeconfig_parse_untrusted(buffer_span(&tenant->kubeconfig), problem);
    if (!endpoint)
        return problem_locate(problem, "kubeconfig");
    return watched_cluster_connect(&tenant->watched, endpoint, problem);
}

/* Names the Secret to mend. The tenant's name is NAMESPACE:NAME, and both halves are printable. */
static void tenant_report_failure(struct tenant *tenant, const struct problem *problem)
{
    const struct preset *preset = tenant->tenants->fetching.preset;
    int colon = (int)strcspn(tenant->name, ":");
    char namespace[CLUSTER_NAME_LONGEST];
    char name[2 * CLUSTER_NAME_LONGEST];
    (void)snprintf(namespace, sizeof namespace, "%.*s", colon, tenant->name);
    (void)snprintf(name, sizeof name, "%s%s", tenant->name + colon + 1, preset->name_suffix);
    struct problem located;
    problem_set(&located, "Secret %s/%s, for --discover %s: %s", namespace, name, preset->name,
                problem->text);
    observer_notify(&tenant->tenants->fleet->observer, (struct event){.type = EVENT_RELOAD_FAILED,
                                                                      .is_fault = true,
                                                                      .message = located.text,
                                                                      .source = tenant->name,
                                                                      .kind = "kubeconfig",
                                                                      .namespace = namespace,
                                                                      .name = name});
    tenant->is_failing = true;
}

static void tenant_report_success(struct tenant *tenant)
{
    observer_reload(&tenant->tenants->fleet->observer, "kubeconfig", tenant->name, NULL);
    tenant->is_failing = false;
}

static void tenant_load(struct tenants *tenants, struct tenant *tenant)
{
    bool is_reload = tenant->watched.reflector != NULL;
    struct problem problem;
    bool connected = tenant_connect(tenant, &problem);
    tenant_dequeue(tenants, tenant);
    if (connected) {
        tenant->failure_reported = false;
        if (is_reload || tenant->is_failing)
            tenant_report_success(tenant);
        return;
    }
    watched_cluster_fail(&tenant->watched, &problem);
    if (!tenant->failure_reported)
        tenant_report_failure(tenant, &problem);
    tenant->failure_reported = true;
}

static void tenant_load_now(struct watched_cluster *watched)
{
    struct tenant *tenant = (struct tenant *)watched;
    kubeconfig_fetch_hurry(&tenant->fetch);
    if (tenant->queued)
        tenant_load(tenant->tenants, tenant);
}

static void tenants_load_queued(uv_timer_t *timer)
{
    struct tenants *tenants = timer->data;
    int64_t until = clock_monotonic() + TIME_SLICE;
    while (tenants->queue && clock_monotonic() < until)
        tenant_load(tenants, tenants->queue);
    if (tenants->queue)
        (void)uv_timer_start(timer, tenants_load_queued, 1, 0);
}

static void tenant_enqueue(struct tenants *tenants, struct tenant *tenant, struct tenant_secret *secret)
{
    tenant_dequeue(tenants, tenant);
    tenant->content = secret->content;
    tenant->kubeconfig = secret->kubeconfig;
    tenant->fault = secret->fault;
    secret->kubeconfig = buffer_with_limit(0);
    secret->fault = NULL;
    DL_APPEND(tenants->queue, tenant);
    tenant->queued = true;
    (void)uv_timer_start(&tenants->timer, tenants_load_queued, 0, 0);
}

/* One that failed is tried again: its name may be free now, or a library may have lacked memory. */
static bool tenant_needs_retry(const struct tenant *tenant)
{
    return tenant->failure_reported || !tenant->watched.cluster;
}

static void tenant_take_kubeconfig(void *context, struct tenant_secret *secret)
{
    struct tenant *tenant = context;
    bool changed = !fingerprint_equal(&secret->content, &tenant->content);
    if (changed || tenant_needs_retry(tenant))
        tenant_enqueue(tenant->tenants, tenant, secret);
    else if (tenant->is_failing && !tenant->queued)
        tenant_report_success(tenant);
    if (changed || tenant->fetch_failure_reported)
        tenant->failure_reported = false;
    tenant->fetch_failure_reported = false;
}

static void tenant_on_fetch_failed(void *context, long status, const struct problem *problem)
{
    struct tenant *tenant = context;
    watched_cluster_delay(&tenant->watched, problem, api_status_is_lasting(status));
    if (!tenant->fetch_failure_reported)
        tenant_report_failure(tenant, problem);
    tenant->fetch_failure_reported = true;
}

/* Another Secret under the same name is another tenant, which inherits nothing. */
static void tenant_start_afresh(struct tenant *tenant, const struct tenant_secret *secret)
{
    kubeconfig_fetch_reset(&tenant->fetch);
    tenant_dequeue(tenant->tenants, tenant);
    tenant->uid = secret->uid;
    tenant->content = (struct fingerprint){0};
    tenant->fetch_failure_reported = false;
    tenant->watched.named_at = secret->created;
    watched_cluster_reserve(&tenant->watched);
}

static struct tenant *tenant_add(struct tenants *tenants, const char *name)
{
    struct tenant *tenant = name_table_add(&tenants->by_name, span_of(name), offsetof(struct tenant, name));
    if (!tenant)
        return NULL;
    watched_cluster_init(&tenant->watched, tenants->fleet, tenant->name, SOURCE_DISCOVERY, "--discover");
    tenant->watched.load_now = tenant_load_now;
    tenant->tenants = tenants;
    tenant->fetch = (struct kubeconfig_fetch){
        .options = &tenants->fetching, .tenant_name = tenant->name, .tenant = tenant};
    return tenant;
}

static void tenant_remove(struct tenants *tenants, struct tenant *tenant)
{
    if (tenant->is_failing)
        observer_reload_gone(&tenants->fleet->observer, "kubeconfig", tenant->name);
    watched_cluster_remove(&tenant->watched);
    kubeconfig_fetch_reset(&tenant->fetch);
    tenant_dequeue(tenants, tenant);
    name_table_remove(&tenants->by_name, tenant);
}

bool tenants_update(struct tenants *tenants, struct tenant_secret *secret, uint64_t list)
{
    struct tenant *tenant = name_table_find(&tenants->by_name, span_of(secret->name.text));
    bool is_new_secret = !tenant || !fingerprint_equal(&secret->uid, &tenant->uid);
    if (!tenant)
        tenant = tenant_add(tenants, secret->name.text);
    if (!tenant)
        return false;
    if (list != 0)
        tenant->last_list = list;

    if (is_new_secret)
        tenant_start_afresh(tenant, secret);
    if (tenants->fetching.preset->labels_other_secrets)
        return kubeconfig_fetch_update(&tenant->fetch, secret, tenant_needs_retry(tenant));
    tenant_take_kubeconfig(tenant, secret);
    return true;
}

void tenants_remove(struct tenants *tenants, const char *name)
{
    struct tenant *tenant = name_table_find(&tenants->by_name, span_of(name));
    if (tenant)
        tenant_remove(tenants, tenant);
}

void tenants_keep_listed(struct tenants *tenants, uint64_t list)
{
    struct tenant *next;
    for (struct tenant *tenant = name_table_first(&tenants->by_name); tenant; tenant = next) {
        next = name_table_next(tenant);
        if (tenant->last_list != list)
            tenant_remove(tenants, tenant);
    }
}

struct tenants *tenants_create(struct fleet *fleet, const struct preset *preset, const char *key)
{
    struct tenants *tenants = calloc(1, sizeof *tenants);
    if (!tenants)
        return NULL;
    tenants->fleet = fleet;
    tenants->fetching =
        (struct kubeconfig_fetch_options){.fetcher = kubeconfig_fetcher_create(&fleet->transfers),
                                          .preset = preset,
                                          .key = key,
                                          .on_fetched = tenant_take_kubeconfig,
                                          .on_failed = tenant_on_fetch_failed};
    if (!tenants->fetching.fetcher) {
        free(tenants);
        return NULL;
    }
    (void)uv_timer_init(fleet->timer.loop, &tenants->timer);
    tenants->timer.data = tenants;
    return tenants;
}

void tenants_use(struct tenants *tenants, struct endpoint *endpoint)
{
    api_fetcher_use(tenants->fetching.fetcher, endpoint);
}

static void tenants_free(uv_handle_t *timer)
{
    free(timer->data);
}

void tenants_stop(struct tenants *tenants)
{
    if (!tenants)
        return;
    /* No list ever has this number. */
    tenants_keep_listed(tenants, UINT64_MAX);
    api_fetcher_stop(tenants->fetching.fetcher);
    uv_close((uv_handle_t *)&tenants->timer, tenants_free);
}
