/* GET /clusters, /clusters/NAME/tokens and /clusters/NAME/tokens/ID. */
#include "cache/clock.h"
#include "server/api/api.h"
#include "server/api/token_report.h"
#include "server/log/log.h"

#include <string.h>

#define PAGE_BYTES (1 * MIB)
enum {
    PAGE_SIZE = 1000
};

struct paging {
    size_t limit;
    struct span after; /* the last key of the page before; empty for the first */
    char text[3 * CLUSTER_NAME_LONGEST + 1];
};

static bool read_paging(struct exchange *exchange, struct paging *paging)
{
    struct span text;
    uint64_t limit = PAGE_SIZE;
    if (!exchange_query(exchange, "limit", paging->text, sizeof paging->text, &text) ||
        (text.size > 0 && (!span_to_number(text, UINT32_MAX, &limit) || limit == 0)) ||
        !exchange_query(exchange, "continue", paging->text, sizeof paging->text, &paging->after)) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                        "limit is a number from 1, and continue comes from the page before");
        return false;
    }
    paging->limit = limit < PAGE_SIZE ? limit : PAGE_SIZE;
    return true;
}

/* Takes the reply. Where it is not whole, memory ran out. */
static void send_json(struct exchange *exchange, json_t *reply, bool whole)
{
    if (whole && json_object_set_new(reply, "replica", json_string(log_replica())) == 0) {
        struct buffer *out = exchange_reply(exchange, MHD_HTTP_OK, CONTENT_JSON);
        json_append(out, reply, JSON_COMPACT);
        buffer_append_text(out, "\n");
    } else {
        exchange_refuse_no_memory(exchange);
    }
    json_decref(reply);
}

static json_t *cluster_json(struct cluster *cluster)
{
    struct freshness_report freshness = freshness_report(&cluster->freshness, clock_monotonic());
    struct token_counts counts = cluster_count(cluster);
    json_t *object =
        json_pack("{ss ss ss* ss sI sI}", "name", cluster->name, "state", cache_state_name(freshness.state),
                  "cause", freshness.cause[0] ? freshness.cause : NULL, "source", cluster->source, "tokens",
                  (json_int_t)counts.all, "neverExpiring", (json_int_t)counts.never_expiring);
    if (!freshness.listed ||
        json_object_set_new(object, "contactAgeSeconds", json_integer(freshness.contact_age / SECOND)) == 0)
        return object;
    json_decref(object);
    return NULL;
}

void route_clusters(struct api *api, struct exchange *exchange)
{
    struct paging paging;
    if (!read_paging(exchange, &paging))
        return;
    struct freshness_report discovery = fleet_discovery_report(api->fleet);
    json_t *reply = json_pack("{s[] ss*}", "items", "discoveryFault",
                              discovery.state != CACHE_LIVE ? discovery.cause : NULL);
    json_t *items = json_object_get(reply, "items");
    struct cluster_list list;
    bool whole = registry_list(&api->fleet->registry, &list);
    size_t next = 0;
    while (next < list.count && strcmp(list.items[next]->name, paging.text) <= 0)
        next++;
    for (; whole && next < list.count && json_array_size(items) < paging.limit; next++)
        whole = json_array_append_new(items, cluster_json(list.items[next])) == 0;
    if (whole && next < list.count)
        whole = json_object_set_new(reply, "continue", json_string(list.items[next - 1]->name)) == 0;
    cluster_list_free(&list);
    send_json(exchange, reply, whole);
}

/* What both token routes work from. */
struct survey {
    struct cluster *cluster;
    struct cluster_lister lister;
    struct version *policy;
    struct authenticator authenticator;
    struct cluster_list others; /* empty but for an operator: no tenant may learn of another */
    struct record *secrets[PAGE_SIZE + 1];
    const struct cluster *twins[PAGE_SIZE + 1];
    size_t count;
};

static void survey_end(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        record_release(survey->secrets[i]);
    cluster_list_free(&survey->others);
    cluster_lister_close(&survey->lister);
    version_release(survey->policy);
    cluster_release(survey->cluster);
}

static bool survey_start(struct survey *survey, struct api *api, struct exchange *exchange, token_id first,
                         size_t most)
{
    *survey = (struct survey){.cluster = registry_find(&api->fleet->registry, exchange->cluster)};
    if (!survey->cluster) {
        struct freshness_report discovery = fleet_discovery_report(api->fleet);
        if (discovery.state == CACHE_LIVE)
            refuse_unknown_cluster(exchange);
        else
            exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "the cluster is unknown, and discovery is %s: %s",
                            cache_state_name(discovery.state), discovery.cause);
        return false;
    }
    if (exchange->caller->identity.role == ROLE_OPERATOR &&
        !registry_list(&api->fleet->registry, &survey->others)) {
        exchange_refuse_no_memory(exchange);
        survey_end(survey);
        return false;
    }
    survey->policy = setting_hold(&api->policy);
    survey->authenticator = (struct authenticator){cluster_lister_open(&survey->lister, survey->cluster),
                                                   version_value(survey->policy), survey->cluster->name};
    survey->count = cluster_page(survey->cluster, first, survey->secrets, most);
    for (size_t i = 0; i < survey->others.count; i++)
        if (survey->others.items[i] != survey->cluster)
            cluster_mark_twins(survey->others.items[i], survey->secrets, survey->count, survey->twins);
    return true;
}

/* index is past the survey's secrets for an ID that has none. */
static json_t *report_on(const struct survey *survey, token_id id, size_t index)
{
    bool stored = index < survey->count;
    return token_report_json(&(struct token_report){
        .authenticator = &survey->authenticator,
        .cluster = survey->cluster,
        .id = id,
        .secret = stored ? survey->secrets[index] : NULL,
        .shared_with = stored && survey->twins[index] ? survey->twins[index]->name : NULL,
        .now = clock_wall()});
}

static void send_survey(const struct api *api, struct exchange *exchange, struct survey *survey,
                        json_t *reply, bool whole)
{
    struct cluster *cluster = survey->cluster;
    struct freshness_report freshness = freshness_report(&cluster->freshness, clock_monotonic());
    json_t *context =
        json_pack("{ss ss ss* sb ss}", "cluster", cluster->name, "state", cache_state_name(freshness.state),
                  "cause", freshness.cause[0] ? freshness.cause : NULL, "observe", api->observe, "since",
                  instant_format(history_whole_since(&cluster->history, clock_wall())).text);
    whole = json_object_update_new(reply, context) == 0 && whole;
    survey_end(survey);
    send_json(exchange, reply, whole);
}

/* A token may have a megabyte of groups, so a page ends by size too. */
static size_t page_length(const struct survey *survey, size_t limit)
{
    size_t length = 0;
    for (size_t bytes = 0; length < survey->count && length < limit && bytes < PAGE_BYTES; length++)
        bytes += record_size(survey->secrets[length]);
    return length;
}

void route_tokens(struct api *api, struct exchange *exchange)
{
    struct paging paging;
    struct survey survey;
    if (!read_paging(exchange, &paging))
        return;
    token_id after = token_id_parse(paging.after);
    if (after == 0 && paging.after.size > 0) {
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "continue must come from the page before");
        return;
    }
    if (!survey_start(&survey, api, exchange, after + 1, paging.limit + 1))
        return;
    json_t *reply = json_pack("{s[]}", "items");
    bool whole = true;
    size_t length = page_length(&survey, paging.limit);
    for (size_t i = 0; whole && i < length; i++)
        whole = json_array_append_new(json_object_get(reply, "items"),
                                      report_on(&survey, survey.secrets[i]->facts.id, i)) == 0;
    if (whole && survey.count > length)
        whole =
            json_object_set_new(reply, "continue",
                                json_string(token_id_format(survey.secrets[length - 1]->facts.id).text)) == 0;
    send_survey(api, exchange, &survey, reply, whole);
}

void route_token(struct api *api, struct exchange *exchange)
{
    struct survey survey;
    if (!survey_start(&survey, api, exchange, exchange->id, 1))
        return;
    bool stored = survey.count == 1 && survey.secrets[0]->facts.id == exchange->id;
    send_survey(api, exchange, &survey, report_on(&survey, exchange->id, stored ? 0 : 1), true);
}
