#include "server/cli/query/merge.h"

#include <stdio.h>
#include <string.h>

/* Returns the first item that is not a failure, or else the first failure. */
static const json_t *best_verdict(const struct replicas *replicas)
{
    const json_t *first_failure = NULL;
    for (size_t i = 0; i < replicas->count; i++) {
        const json_t *item = replicas->all[i].item;
        if (!item)
            continue;
        if (!span_is(json_text(item, "answer"), "failure"))
            return item;
        if (!first_failure)
            first_failure = item;
    }
    return first_failure;
}

/* The value is a time, or an object that has one. Servers write all times in one format, which sorts as text.
 */
static const char *sortable_time(const json_t *value)
{
    if (json_is_object(value))
        return json_text(value, "time").data;
    return json_span(value).data;
}

/* Returns false only when memory runs out. */
static bool keep_later(json_t *merged, const json_t *item, const char *key)
{
    json_t *value = json_member(item, key);
    if (!value)
        return true;
    if (strcmp(sortable_time(value), sortable_time(json_member(merged, key))) <= 0)
        return true;
    return json_object_set(merged, key, value) == 0;
}

static bool copy_members(json_t *to, const json_t *from, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_member(from, keys[i]);
        if (!value)
            (void)json_object_del(to, keys[i]);
        else if (json_object_set_new(to, keys[i], json_deep_copy(value)) != 0)
            return false;
    }
    return true;
}

json_t *replica_summary(const struct replica *replica)
{
    static const char *const keys[] = {"replica", "state",          "cause",         "since",
                                       "observe", "lastReview",     "lastCall",      "lastAdmission",
                                       "policy",  "reloadFailures", "discoveryFault"};
    json_t *summary = json_pack("{ss}", "server", replica->url);
    if (copy_members(summary, replica_reply(replica), keys, COUNT_OF(keys)))
        return summary;
    json_decref(summary);
    return NULL;
}

struct printable_text describe_reload_failure(const json_t *failure)
{
    struct printable_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "%.40s %.300s: %.670s",
                   printable_member(failure, "kind").text, printable_member(failure, "source").text,
                   printable_member(failure, "message").text);
    return shown;
}

static bool merge_replica(json_t *merged, const struct replica *replica)
{
    const json_t *item = replica->item;
    const json_t *reply = replica_reply(replica);
    json_t *summary =
        json_pack("{sO* ss sO* sO* sO* sO* sO* sO*}", "replica", json_member(reply, "replica"), "server",
                  replica->url, "state", json_member(reply, "state"), "cause", json_member(reply, "cause"),
                  "since", json_member(reply, "since"), "reason", json_member(item, "reason"), "lastGranted",
                  json_member(item, "lastGranted"), "lastRefused", json_member(item, "lastRefused"));
    if (json_array_append_new(json_object_get(merged, "replicas"), summary) != 0)
        return false;
    if (!keep_later(merged, item, "lastGranted"))
        return false;
    if (!keep_later(merged, item, "lastRefused"))
        return false;
    if (!keep_later(merged, item, "lastGateDecision"))
        return false;

    /* A replica that started after a deletion knows nothing of it, but another may. */
    if (!span_is(json_text(merged, "reason"), "not-found"))
        return true;
    if (time_member(item, "deleted").micros <= time_member(merged, "deleted").micros)
        return true;
    static const char *const keys[] = {"deleted", "expires",     "created", "findings",
                                       "groups",  "description", "nodeName"};
    return copy_members(merged, item, keys, COUNT_OF(keys));
}

json_t *merge_token(const struct replicas *replicas)
{
    json_t *merged = json_deep_copy(best_verdict(replicas));
    if (json_object_set_new(merged, "replicas", json_array()) != 0)
        goto fail;
    for (size_t i = 0; i < replicas->count; i++) {
        if (!replicas->all[i].item)
            continue;
        if (!merge_replica(merged, &replicas->all[i]))
            goto fail;
    }
    return merged;
fail:
    json_decref(merged);
    return NULL;
}
