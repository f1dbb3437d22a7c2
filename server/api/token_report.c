#include "server/api/token_report.h"

#include "auth/user.h"
#include "cache/decode/finding.h"

#include <stdlib.h>

/* Each function that adds to the report returns false when memory has run out. */

bool report_set_time(json_t *object, const char *key, bool known, struct instant time)
{
    if (!known)
        return true;
    return json_object_set_new(object, key, json_string(instant_format(time).text)) == 0;
}

static bool set_text_unless_empty(json_t *object, const char *key, struct span text)
{
    if (text.size == 0)
        return true;
    return json_object_set_new(object, key, json_stringn(text.data, text.size)) == 0;
}

static bool add_finding(json_t *findings, const struct finding *finding)
{
    return json_array_append_new(findings, json_pack("{ss ss ss}", "code", finding->name, "severity",
                                                     severity_name(finding->severity), "message",
                                                     finding->message)) == 0;
}

static bool add_findings(json_t *findings, const struct token_report *report)
{
    struct finding finding;
    for (size_t cursor = 0; findings_next(report->secret, report->now, &cursor, &finding);)
        if (!add_finding(findings, &finding))
            return false;
    if (!report->shared_with)
        return true;
    finding = finding_make(FINDING_SHARED_TOKEN, 0, report->shared_with);
    return add_finding(findings, &finding);
}

static bool set_groups(json_t *object, const struct record *secret)
{
    json_t *groups = json_array();
    if (json_object_set_new(object, "groups", groups) != 0)
        return false;
    struct span group;
    struct user_groups all = user_groups_of(&secret->facts);
    while (user_groups_next(&all, &group))
        if (json_array_append_new(groups, json_stringn(group.data, group.size)) != 0)
            return false;
    return true;
}

static bool add_secret(json_t *object, const struct token_report *report)
{
    const struct secret *facts = &report->secret->facts;
    struct span description = record_description(report->secret);
    if (!add_findings(json_object_get(object, "findings"), report))
        return false;
    if (facts->groups_valid) {
        if (!set_groups(object, report->secret))
            return false;
    }
    if (!set_text_unless_empty(object, "description", description))
        return false;
    if (!set_text_unless_empty(object, "nodeName", secret_node_pattern(facts)))
        return false;
    if (!report_set_time(object, "created", facts->has_created, facts->created))
        return false;
    return report_set_time(object, "expires", facts->expiration_valid && !facts->never_expires,
                           facts->expires);
}

/* Its findings are those that held when it was deleted. */
static bool add_deleted_secret(json_t *object, const struct token_report *report, struct instant deleted)
{
    struct record *record = history_deleted_record(&report->cluster->history, report->id, report->now);
    if (!record)
        return true;
    bool complete = add_secret(object, &(struct token_report){.secret = record, .now = deleted});
    record_release(record);
    return complete;
}

static const char *gate_event_name(enum reason reason)
{
    if (reason == REASON_OK)
        return "admitted";
    return "denied";
}

static bool add_last_gate_decision(json_t *object, const struct token_history *past)
{
    if (past->gated.micros == 0)
        return true;
    json_t *decision =
        json_pack("{ss ss ss}", "time", instant_format(past->gated).text, "event",
                  gate_event_name(past->gate_reason), "reason", reason_info(past->gate_reason)->name);
    if (json_object_set_new(object, "lastGateDecision", decision) != 0)
        return false;
    return set_text_unless_empty(decision, "node", span_of(past->gate_node));
}

static bool add_history(json_t *object, const struct token_report *report)
{
    struct token_history past = history_of_token(&report->cluster->history, report->id, report->now);
    bool deleted = !report->secret && past.deleted.micros != 0;
    if (deleted) {
        if (!add_deleted_secret(object, report, past.deleted))
            return false;
    }
    if (!report_set_time(object, "expires", deleted && past.expires.micros != 0, past.expires))
        return false;
    if (!report_set_time(object, "deleted", deleted, past.deleted))
        return false;
    if (!report_set_time(object, "lastGranted", past.granted.micros != 0, past.granted))
        return false;
    if (!add_last_gate_decision(object, &past))
        return false;
    if (past.refused.micros == 0)
        return true;
    json_t *refusal = json_pack("{ss ss}", "time", instant_format(past.refused).text, "reason",
                                reason_info(past.refusal)->name);
    return json_object_set_new(object, "lastRefused", refusal) == 0;
}

json_t *token_report_json(const struct token_report *report)
{
    const struct reason_info *reason =
        reason_info(authenticate_preview(report->authenticator, report->id, report->now));
    json_t *object = json_pack("{ss ss ss s[]}", "id", token_id_format(report->id).text, "reason",
                               reason->name, "answer", answer_name(reason->answer), "findings");
    if (!object)
        return NULL;
    if (report->secret) {
        if (!add_secret(object, report))
            goto fail;
    }
    if (!add_history(object, report))
        goto fail;
    return object;

fail:
    json_decref(object);
    return NULL;
}

static const char *activity_event_name(const struct activity_item *item)
{
    if (item->is_deletion)
        return "deleted";
    if (item->is_gate_decision)
        return gate_event_name(item->reason);
    if (item->reason == REASON_OK)
        return "granted";
    return "refused";
}

static bool add_activity_item(json_t *items, const struct activity_item *item)
{
    json_t *object = json_pack("{ss ss ss ss sI}", "time", instant_format(item->time).text, "event",
                               activity_event_name(item), "id", token_id_format(item->id).text, "reason",
                               reason_info(item->reason)->name, "count", (json_int_t)item->count);
    if (json_array_append_new(items, object) != 0)
        return false;
    if (!set_text_unless_empty(object, "node", span_of(item->node)))
        return false;
    if (!set_text_unless_empty(object, "malformed", span_of(item->shape_fault)))
        return false;
    if (!item->dry_run)
        return true;
    return json_object_set_new(object, "dryRun", json_true()) == 0;
}

bool report_add_activity(json_t *items, struct cluster *cluster, struct instant now)
{
    struct activity activity;
    bool complete = history_activity(&cluster->history, now, &activity);
    for (size_t i = 0; complete && i < activity.count; i++)
        complete = add_activity_item(items, &activity.items[i]);
    free(activity.items);
    return complete;
}
