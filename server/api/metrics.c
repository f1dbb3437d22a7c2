/* GET /metrics. Every label is a constant or a cluster's checked name, so none needs escaping. */
#include "cache/clock.h"
#include "server/api/api.h"
#include "server/log/log.h"
#include "server/tls/client_ca.h"
#include "server/tls/serving_pair.h"

#include <stdio.h>
#include <stdlib.h>

/* Each cluster is read once, so that its series agree with each other. */
struct sample {
    const struct cluster *cluster;
    enum cache_state state;
    bool listed;
    int64_t contact_age;
    int64_t list_age;
    int64_t consistent_age;
    struct token_counts counts;
    struct history_totals history;
};

struct page {
    struct buffer *out;
    const char *family; /* being written */
    struct sample *samples;
    size_t count;
};

static void begin_family(struct page *page, const char *name, const char *type, const char *help)
{
    page->family = name;
    buffer_printf(page->out, "# HELP bootgate_%s %s\n# TYPE bootgate_%s %s\n", name, help, name, type);
}

/* labels alternates names and values, and ends with NULL. */
static void write_series(const struct page *page, const char *suffix, const char *const *labels, double value)
{
    struct buffer *out = page->out;
    buffer_append_text(out, "bootgate_");
    buffer_append_text(out, page->family);
    buffer_append_text(out, suffix);
    const char *separator = "{";
    for (const char *const *label = labels; *label; label += 2) {
        buffer_append_text(out, separator);
        separator = ",";
        buffer_append_text(out, label[0]);
        buffer_append_text(out, "=\"");
        buffer_append_text(out, label[1]);
        buffer_append_text(out, "\"");
    }
    if (labels[0])
        buffer_append_text(out, "}");
    char number[32];
    (void)snprintf(number, sizeof number, " %.15g\n", value);
    buffer_append_text(out, number);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
static const char *const no_labels[] = {NULL};

static double seconds(int64_t micros)
{
    return (double)micros / (double)SECOND;
}

static void write_review_count(const struct page *page, const char *cluster, size_t reason, uint64_t count)
{
    const struct reason_info *info = reason_info((enum reason)reason);
    /* A series appears with its first review, except that every known cluster has one for grants. */
    if (count > 0 || (reason == REASON_OK && cluster[0] != '\0'))
        write_series(page, "",
                     LABELS("cluster", cluster, "answer", answer_name(info->answer), "reason", info->name),
                     (double)count);
}

static void write_reviews(struct page *page, struct tallies *tallies)
{
    begin_family(page, "reviews_total", "counter",
                 "Reviews judged. The cluster is empty where discovery had not found it.");
    for (size_t i = 0; i < page->count; i++) {
        const struct sample *sample = &page->samples[i];
        for (size_t reason = 0; reason < REASON_COUNT; reason++)
            write_review_count(page, sample->cluster->name, reason, sample->history.reviews[reason]);
    }
    for (size_t reason = 0; reason < REASON_COUNT; reason++)
        write_review_count(page, "", reason, tallies->unknown_cluster_reviews[reason]);
    begin_family(page, "review_duration_seconds", "histogram", "From a review's headers to its reply.");
    uint64_t total = 0;
    for (size_t i = 0; i <= LATENCY_BUCKETS; i++) {
        char bound[32] = "+Inf";
        if (i < LATENCY_BUCKETS)
            (void)snprintf(bound, sizeof bound, "%g", seconds(latency_bounds[i]));
        total += tallies->latencies[i];
        write_series(page, "_bucket", LABELS("le", bound), (double)total);
    }
    write_series(page, "_sum", no_labels, seconds((int64_t)tallies->latency_sum));
    write_series(page, "_count", no_labels, (double)total);
}

static void write_held_reviews(struct page *page, struct tallies *tallies)
{
    begin_family(page, "reviews_waiting", "gauge", "Reviews that are being held now.");
    write_series(page, "", no_labels, (double)tallies->reviews_waiting);
    begin_family(page, "reviews_held_total", "counter", "Reviews that were held, by how they ended.");
    for (size_t i = 0; i < HELD_OUTCOMES; i++)
        write_series(page, "", LABELS("outcome", held_outcome_names[i]), (double)tallies->reviews_held[i]);
    begin_family(page, "hold_overflows_total", "counter",
                 "Reviews and CSRs that could not wait, because too many were held for their cluster.");
    write_series(page, "", no_labels, (double)tallies->hold_overflows);
}

static void write_admission_count(const struct page *page, const char *cluster, bool dry_run,
                                  enum reason reason, uint64_t count)
{
    static const char *const booleans[] = {"false", "true"};
    /* An alert must see the first node-taken as an increase, so every known cluster has that series. */
    bool always_shown = reason == REASON_NODE_TAKEN && !dry_run && cluster[0] != '\0';
    if (count > 0 || always_shown)
        write_series(page, "",
                     LABELS("cluster", cluster, "answer", gate_answer_name(reason), "reason",
                            reason_info(reason)->name, "dry_run", booleans[dry_run]),
                     (double)count);
}

static void write_admissions(struct page *page, struct tallies *tallies)
{
    begin_family(page, "admissions_total", "counter", "CSRs of bootstrap users that the join gate judged.");
    for (size_t dry_run = 0; dry_run <= 1; dry_run++) {
        for (size_t i = 0; i < page->count; i++) {
            const struct sample *sample = &page->samples[i];
            for (enum reason reason = 0; reason <= REASON_OK; reason++)
                write_admission_count(page, sample->cluster->name, dry_run, reason,
                                      sample->history.admissions[dry_run][reason]);
        }
        for (enum reason reason = 0; reason <= REASON_OK; reason++)
            write_admission_count(page, "", dry_run, reason,
                                  tallies->unknown_cluster_admissions[dry_run][reason]);
    }
    begin_family(page, "admissions_waiting", "gauge", "CSRs that are waiting for the cache or for a Node.");
    write_series(page, "", no_labels, (double)tallies->admissions_waiting);
}

enum measure {
    MEASURE_CONTACT_AGE,
    MEASURE_LIST_AGE,
    MEASURE_CONSISTENT_AGE,
    MEASURE_ADDED,
    MEASURE_TOKENS,
    MEASURE_NEVER_EXPIRING,
    MEASURE_RELISTS,
};

static double age_if_listed(const struct sample *sample, int64_t age)
{
    if (!sample->listed)
        return -1;
    return seconds(age);
}

/* Negative where the cluster has no such value yet. */
static double measure_of(const struct sample *sample, enum measure measure)
{
    switch (measure) {
    case MEASURE_CONTACT_AGE:
        return age_if_listed(sample, sample->contact_age);
    case MEASURE_LIST_AGE:
        return age_if_listed(sample, sample->list_age);
    case MEASURE_CONSISTENT_AGE:
        return age_if_listed(sample, sample->consistent_age);
    case MEASURE_ADDED:
        return seconds(sample->cluster->added.micros);
    case MEASURE_TOKENS:
        return (double)sample->counts.all;
    case MEASURE_NEVER_EXPIRING:
        return (double)sample->counts.never_expiring;
    case MEASURE_RELISTS:
        break;
    }
    return (double)sample->cluster->relists;
}

static void write_clusters(struct page *page)
{
    static const char *const families[][3] = {
        [MEASURE_CONTACT_AGE] = {"cache_contact_age_seconds", "gauge",
                                 "Since the last contact with the cluster."},
        [MEASURE_LIST_AGE] = {"cache_list_age_seconds", "gauge", "Since the last complete list began."},
        [MEASURE_CONSISTENT_AGE] = {"cache_consistent_age_seconds", "gauge",
                                    "Since the cache was last shown to match the cluster's storage."},
        [MEASURE_ADDED] = {"cluster_added_timestamp_seconds", "gauge",
                           "When this replica took the cluster on."},
        [MEASURE_TOKENS] = {"tokens", "gauge", "Token Secrets held."},
        [MEASURE_NEVER_EXPIRING] = {"tokens_never_expiring", "gauge", "Token Secrets with no expiration."},
        [MEASURE_RELISTS] = {"relists_total", "counter", "Complete lists after the first."},
    };
    begin_family(page, "cache_state", "gauge", "1 for the state that the cluster's cache is in.");
    for (size_t i = 0; i < page->count; i++)
        for (enum cache_state state = CACHE_SYNCING; state <= CACHE_STALE; state++)
            write_series(page, "",
                         LABELS("cluster", page->samples[i].cluster->name, "state", cache_state_name(state)),
                         page->samples[i].state == state);
    for (size_t measure = 0; measure < COUNT_OF(families); measure++) {
        begin_family(page, families[measure][0], families[measure][1], families[measure][2]);
        for (size_t i = 0; i < page->count; i++) {
            double value = measure_of(&page->samples[i], (enum measure)measure);
            if (value >= 0)
                write_series(page, "", LABELS("cluster", page->samples[i].cluster->name), value);
        }
    }
}

static void write_expiry(const struct page *page, const char *role, const char *cluster, int64_t expires)
{
    if (expires == 0)
        return;
    if (cluster)
        write_series(page, "", LABELS("role", role, "cluster", cluster), seconds(expires));
    else
        write_series(page, "", LABELS("role", role), seconds(expires));
}

static void write_certificates(struct page *page, struct api *api)
{
    begin_family(page, "certificate_expiry_timestamp_seconds", "gauge", "When a certificate in use expires.");
    struct version *pair = setting_hold(&api->tls.serving_pair);
    struct version *ca = setting_hold(&api->tls.client_ca);
    if (pair && ca) {
        write_expiry(page, "serving", NULL,
                     ((const struct serving_pair *)version_value(pair))->expires.micros);
        write_expiry(page, "ca", NULL, client_ca_expires(version_value(ca)).micros);
    }
    version_release(pair);
    version_release(ca);
    write_expiry(page, "operator", NULL, api->tallies.operator_expires);
    write_expiry(page, "discovery", NULL, api->fleet->discovery_credentials_expire);
    for (size_t i = 0; i < page->count; i++) {
        const struct sample *sample = &page->samples[i];
        write_expiry(page, "caller", sample->cluster->name, sample->history.caller_expires.micros);
        write_expiry(page, "kubeconfig", sample->cluster->name, sample->cluster->credentials_expire);
    }
}

static void write_process(struct page *page, struct api *api)
{
    begin_family(page, "build_info", "gauge", "The version that is running.");
    write_series(page, "", LABELS("version", BOOTGATE_VERSION), 1);
    if (api->fleet->discovery_count > 0) {
        begin_family(page, "discovery_up", "gauge", "1 while every discovery is live.");
        write_series(page, "", no_labels, fleet_discovery_report(api->fleet).state == CACHE_LIVE);
    }
    struct log_drops drops = log_drops();
    begin_family(page, "log_lines_dropped_total", "counter", "Lines lost to a stalled or closed log sink.");
    write_series(page, "", LABELS("stream", "stdout"), (double)drops.decisions);
    write_series(page, "", LABELS("stream", "stderr"), (double)drops.events);
    begin_family(page, "reload_failures_total", "counter", "Changes that could not be put in force.");
    for (size_t i = 0; i < RELOAD_KINDS; i++)
        write_series(page, "", LABELS("kind", reload_kinds[i]), (double)api->tallies.reload_failures[i]);
}

static void write_http(struct page *page, struct api *api)
{
    begin_family(page, "refused_requests_total", "counter", "Requests answered with a Status.");
    unsigned status;
    uint64_t count;
    for (size_t i = 0; exchange_refusal_count(i, &status, &count); i++) {
        char code[16];
        (void)snprintf(code, sizeof code, "%u", status);
        write_series(page, "", LABELS("code", code), (double)count);
    }
    struct connection_totals totals = connection_table_totals(&api->listener.port.connections);
    begin_family(page, "connections", "gauge", "Open connections on --listen.");
    write_series(page, "", no_labels, (double)totals.open);
    begin_family(page, "connections_dropped_total", "counter",
                 "Connections closed at a deadline or a limit.");
    write_series(page, "", LABELS("cause", "deadline"), (double)totals.past_deadline);
    write_series(page, "", LABELS("cause", "limit"), (double)totals.over_limit);
}

static struct sample sample_of(struct cluster *cluster)
{
    struct freshness_report freshness = freshness_report(&cluster->freshness, clock_monotonic());
    return (struct sample){cluster,
                           freshness.state,
                           freshness.listed,
                           freshness.contact_age,
                           freshness.list_age,
                           freshness.consistent_age,
                           cluster_count(cluster),
                           history_totals(&cluster->history)};
}

void route_metrics(struct api *api, struct exchange *exchange, const struct path_names *names)
{
    (void)names;
    struct cluster_list list;
    struct page page = {0};
    /* The extra element keeps an empty fleet from looking like a failed allocation. */
    if (registry_list(&api->fleet->registry, &list))
        page.samples = calloc(list.count + 1, sizeof *page.samples);
    if (!page.samples) {
        exchange_refuse_no_memory(exchange);
        goto out;
    }
    page.count = list.count;
    for (size_t i = 0; i < list.count; i++)
        page.samples[i] = sample_of(list.items[i]);

    page.out = exchange_reply(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
    write_process(&page, api);
    write_http(&page, api);
    write_reviews(&page, &api->tallies);
    write_held_reviews(&page, &api->tallies);
    write_admissions(&page, &api->tallies);
    write_clusters(&page);
    write_certificates(&page, api);

out:
    free(page.samples);
    cluster_list_free(&list);
}
