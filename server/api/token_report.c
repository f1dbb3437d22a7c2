#include "server/api/token_report.h"

#include "auth/groups.h"
#include "cache/decode/finding.h"

static bool set_time(json_t *object, const char *key, bool known, struct instant time)
{
    return !known || json_object_set_new(object, key, json_string(instant_format(time).text)) == 0;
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
    json_t *groups = json_pack("[s]", BOOTSTRAPPERS_GROUP);
    if (json_object_set_new(object, "groups", groups) != 0)
        return false;
    struct span group;
    for (struct splitter all = span_split(record_groups(secret), ','); splitter_next(&all, &group);)
        if (json_array_append_new(groups, json_stringn(group.data, group.size)) != 0)
            return false;
    return true;
}

static bool add_secret(json_t *object, const struct token_report *report)
{
    const struct secret *facts = &report->secret->facts;
    struct span description = record_description(report->secret);
    return add_findings(json_object_get(object, "findings"), report) &&
           (!facts->groups_valid || set_groups(object, report->secret)) &&
           (description.size == 0 ||
            json_object_set_new(object, "description", json_stringn(description.data, description.size)) ==
                0) &&
           set_time(object, "created", facts->has_created, facts->created) &&
           set_time(object, "expires", facts->expiration_valid && !facts->never_expires, facts->expires);
}

static bool add_history(json_t *object, const struct token_report *report)
{
    struct token_history past = history_of_token(&report->cluster->history, report->id, report->now);
    bool gone = !report->secret && past.deleted.micros != 0;
    return set_time(object, "expires", gone && past.expires.micros != 0, past.expires) &&
           set_time(object, "deleted", gone, past.deleted) &&
           set_time(object, "lastGranted", past.granted.micros != 0, past.granted) &&
           (past.refused.micros == 0 ||
            json_object_set_new(object, "lastRefused",
                                json_pack("{ss ss}", "time", instant_format(past.refused).text, "reason",
                                          reason_info(past.refusal)->name)) == 0);
}

json_t *token_report_json(const struct token_report *report)
{
    const struct reason_info *reason =
        reason_info(authenticate_preview(report->authenticator, report->id, report->now));
    json_t *object = json_pack("{ss ss ss s[]}", "id", token_id_format(report->id).text, "reason",
                               reason->name, "answer", answer_name(reason->answer), "findings");
    if (object && (!report->secret || add_secret(object, report)) && add_history(object, report))
        return object;
    json_decref(object);
    return NULL;
}
