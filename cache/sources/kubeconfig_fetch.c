#include "cache/sources/kubeconfig_fetch.h"

#include "cache/clock.h"
#include "cache/kube/schedule.h"
#include "cache/kube/url.h"

#include <string.h>

#define HURRY_INTERVAL (1 * SECOND)
/* A Secret that is rewritten without pause is fetched only so often, and a large one less often still. */
#define SHORTEST_PAUSE (250 * MILLISECOND)
#define PAUSE_PER_KIB (2 * MILLISECOND)

struct api_fetcher *kubeconfig_fetcher_create(struct transfers *transfers)
{
    /* A Secret holds at most 1 MiB of data and 256 KiB of annotations, which grow when written as JSON. */
    return api_fetcher_create(&(struct api_fetcher_options){.transfers = transfers,
                                                            .most_connections = 8,
                                                            .timeout = 10 * SECOND,
                                                            .reply_limit = 4 * MIB,
                                                            .parse_budget = 32 * MIB});
}

static void on_secret_reply(void *context, const struct api_fetch_result *result);

/* It is a list of one name, because bootgate's role has no get. The API server still reads just one key. */
static bool request_secret(struct kubeconfig_fetch *fetch)
{
    const char *colon = strchr(fetch->tenant_name, ':');
    struct buffer path = api_path_of("/api/v1/namespaces/");
    url_append_escaped(&path, (struct span){fetch->tenant_name, (size_t)(colon - fetch->tenant_name)});
    buffer_append_text(&path, "/secrets?fieldSelector=metadata.name%3D");
    url_append_escaped(&path, span_of(colon + 1));
    buffer_append_text(&path, fetch->options->preset->name_suffix);

    struct api_fetch_order order = {.path = &path, .on_done = on_secret_reply, .context = fetch};
    int64_t now = clock_monotonic();
    if (fetch->no_request_before > now)
        order.delay = fetch->no_request_before - now;
    fetch->changed_since_request = false;
    fetch->request = api_fetch_start(fetch->options->fetcher, &order);
    buffer_free(&path);
    return fetch->request != NULL;
}

/* If memory is too short even for this, the next list finds the version still unfetched. */
static void request_secret_again(struct kubeconfig_fetch *fetch)
{
    if (request_secret(fetch))
        return;
    struct problem problem;
    problem_no_memory(&problem);
    fetch->options->on_failed(fetch->tenant, 0, &problem);
}

enum secret_reply {
    REPLY_FAILED,
    REPLY_OUTDATED, /* the Secret is no longer the one that the metadata described */
    REPLY_READ,
};

static enum secret_reply read_secret_reply(const struct kubeconfig_fetch *fetch,
                                           const struct document *document, struct tenant_secret *out,
                                           struct problem *problem)
{
    const struct preset *preset = fetch->options->preset;
    if (!document)
        return REPLY_FAILED;
    const json_t *items = json_member(document->root, "items");
    if (!object_is_core(document->root, "SecretList") || json_array_size(items) > 1) {
        problem_set(problem, "the reply is not a v1 SecretList of one; the server must honour fieldSelector");
        return REPLY_FAILED;
    }
    struct secret_object object = {document, json_array_get(items, 0), .kind_implied = true};
    problem_set(problem, "it has been deleted or replaced, and the watch has yet to say so");
    if (!preset_labels_tenant(preset, &object))
        return REPLY_OUTDATED;
    if (!preset_tenant_name(preset, &object, &out->name))
        return REPLY_OUTDATED;
    if (strcmp(out->name.text, fetch->tenant_name) != 0)
        return REPLY_OUTDATED;
    if (!tenant_secret_read_metadata(&object, out))
        goto no_memory;
    if (!fingerprint_equal(&out->uid, &fetch->uid))
        return REPLY_OUTDATED;
    if (!tenant_secret_read_kubeconfig(preset, fetch->options->key, &object, out))
        goto no_memory;
    return REPLY_READ;
no_memory:
    problem_no_memory(problem);
    return REPLY_FAILED;
}

static void on_secret_reply(void *context, const struct api_fetch_result *result)
{
    struct kubeconfig_fetch *fetch = context;
    struct tenant_secret secret = {0};
    enum secret_reply reply = read_secret_reply(fetch, result->document, &secret, result->problem);
    fetch->request = NULL;
    fetch->no_request_before = clock_monotonic() + (int64_t)(result->size / KIB) * PAUSE_PER_KIB;
    if (reply == REPLY_READ) {
        fetch->failures = 0;
        fetch->fetched_version = secret.version;
        fetch->no_request_before += SHORTEST_PAUSE;
        fetch->options->on_fetched(fetch->tenant, &secret);
        if (fetch->changed_since_request && !fingerprint_equal(&secret.version, &fetch->seen_version))
            request_secret_again(fetch);
    } else {
        /* A fetch may well overtake the event of a deletion. That is a fault only if the event is late. */
        if (reply == REPLY_FAILED || fetch->failures > 0) {
            problem_locate(result->problem, "fetching the kubeconfig Secret");
            fetch->options->on_failed(fetch->tenant, result->reply.status, result->problem);
        }
        fetch->no_request_before += schedule_backoff(fetch->failures, result->reply.retry_after);
        fetch->failures++;
        request_secret_again(fetch);
    }
    tenant_secret_clear(&secret);
}

bool kubeconfig_fetch_update(struct kubeconfig_fetch *fetch, const struct tenant_secret *metadata, bool again)
{
    fetch->uid = metadata->uid;
    fetch->seen_version = metadata->version;
    if (fetch->request) {
        fetch->changed_since_request = true;
        return true;
    }
    if (!again && fingerprint_equal(&metadata->version, &fetch->fetched_version))
        return true;
    return request_secret(fetch);
}

void kubeconfig_fetch_hurry(struct kubeconfig_fetch *fetch)
{
    int64_t now = clock_monotonic();
    if (!fetch->request || now < fetch->no_hurry_before)
        return;
    fetch->no_hurry_before = now + HURRY_INTERVAL;
    api_fetch_hurry(fetch->request);
}

void kubeconfig_fetch_reset(struct kubeconfig_fetch *fetch)
{
    api_fetch_cancel(fetch->request);
    *fetch = (struct kubeconfig_fetch){
        .options = fetch->options, .tenant_name = fetch->tenant_name, .tenant = fetch->tenant};
}
