#include "server/cli/ask/merge.h"

#include <string.h>

static const json_t *best_verdict(const struct replicas *replicas)
{
    const json_t *best = NULL;
    for (size_t i = replicas->count; i > 0; i--) {
        const json_t *item = replicas->all[i - 1].item;
        if (item && (!best || !span_is(json_text(item, "answer"), "failure") ||
                     span_is(json_text(best, "answer"), "failure")))
            best = item;
    }
    return best;
}

/* Times are all written alike, so they sort as text. */
static const char *time_of(const json_t *value)
{
    return json_span(json_is_object(value) ? json_member(value, "time") : value).data;
}

static bool keep_later(json_t *merged, const json_t *item, const char *key)
{
    json_t *value = json_member(item, key);
    return !value || strcmp(time_of(value), time_of(json_member(merged, key))) <= 0 ||
           json_object_set(merged, key, value) == 0;
}

static bool add_replica(json_t *merged, const struct replica *replica)
{
    const json_t *item = replica->item;
    const json_t *reply = replica_reply(replica);
    json_t *said =
        json_pack("{sO* ss sO* sO* sO* sO* sO* sO*}", "replica", json_member(reply, "replica"), "server",
                  replica->url, "state", json_member(reply, "state"), "cause", json_member(reply, "cause"),
                  "since", json_member(reply, "since"), "reason", json_member(item, "reason"), "lastGranted",
                  json_member(item, "lastGranted"), "lastRefused", json_member(item, "lastRefused"));
    /* A replica that started after the deletion knows nothing of it, but another may. */
    bool gone = span_is(json_text(merged, "reason"), "not-found") && json_member(item, "deleted");
    return json_array_append_new(json_object_get(merged, "replicas"), said) == 0 &&
           keep_later(merged, item, "lastGranted") && keep_later(merged, item, "lastRefused") &&
           (!gone || (keep_later(merged, item, "deleted") && keep_later(merged, item, "expires")));
}

json_t *merge_token(const struct replicas *replicas)
{
    json_t *merged = json_deep_copy(best_verdict(replicas));
    bool whole = json_object_set_new(merged, "replicas", json_array()) == 0;
    for (size_t i = 0; i < replicas->count && whole; i++)
        whole = !replicas->all[i].item || add_replica(merged, &replicas->all[i]);
    if (whole)
        return merged;
    json_decref(merged);
    return NULL;
}
