/* No rule is applied here. secret_read does that, and this file only puts its results into words. */
#include "cache/decode/inspect.h"

#include "auth/base/printable.h"
#include "auth/groups.h"
#include "auth/join.h"
#include "cache/decode/inspection.h"

#include <stdio.h>

/* Above any value that a file or an event can hold, so that only a lack of memory fails a buffer here. */
#define VALUE_LIMIT (128 * MIB)

const char *const data_key_names[KEY_COUNT] = {
    [KEY_SECRET] = "token-secret",      [KEY_ID] = "token-id",
    [KEY_EXPIRATION] = "expiration",    [KEY_AUTHENTICATION] = "usage-bootstrap-authentication",
    [KEY_GROUPS] = "auth-extra-groups", [KEY_SIGNING] = "usage-bootstrap-signing",
    [KEY_DESCRIPTION] = "description",
};

static struct span value_of(const struct inspection *inspection, enum data_key key)
{
    return buffer_span(&inspection->values[key]);
}

/* False only when memory has run out. */
static bool collect_fields(struct inspection *inspection)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        secret_object_value(inspection->object, data_key_names[key], &inspection->values[key]);
        if (!buffer_ok(&inspection->values[key]))
            return false;
    }
    const json_t *annotations = json_member(inspection->metadata, "annotations");
    inspection->fields = (struct secret_fields){
        .name = json_text(inspection->metadata, "name"),
        .creation_timestamp = json_text(inspection->metadata, "creationTimestamp"),
        .has_deletion_timestamp = json_member(inspection->metadata, "deletionTimestamp") != NULL,
        .type = json_text(inspection->object->json, "type"),
        .token_secret = value_of(inspection, KEY_SECRET),
        .token_id = value_of(inspection, KEY_ID),
        .expiration = value_of(inspection, KEY_EXPIRATION),
        .usage_bootstrap_authentication = value_of(inspection, KEY_AUTHENTICATION),
        .auth_extra_groups = value_of(inspection, KEY_GROUPS),
        /* An API server stores a null value as an empty one. */
        .has_node_annotation = json_object_get(annotations, NODE_NAME_ANNOTATION) != NULL,
        .node_annotation = json_text(annotations, NODE_NAME_ANNOTATION),
    };
    return true;
}

/* Adds a finding at the line of a key of the Secret's data. */
static void report_value(struct inspection *inspection, enum finding_code code, enum data_key key,
                         const char *detail)
{
    unsigned line = secret_object_line(inspection->object, data_key_names[key]);
    findings_pack(&inspection->findings, code, line, detail);
}

void inspection_report_member(struct inspection *inspection, enum finding_code code, const json_t *parent,
                              const char *key, const char *detail)
{
    unsigned line = document_line(inspection->object->document, parent, key);
    findings_pack(&inspection->findings, code, line, detail);
}

/* Adds a finding if white space surrounds the value, and returns whether it did. */
static bool report_whitespace(struct inspection *inspection, enum data_key key)
{
    struct span value = value_of(inspection, key);
    if (span_trim(value).size == value.size)
        return false;

    char last = value.data[value.size - 1];
    const char *what = "leading white space";
    if (last == '\n')
        what = "a trailing newline";
    else if (is_space(last))
        what = "trailing white space";

    char detail[96];
    (void)snprintf(detail, sizeof detail, "%s has %s", data_key_names[key], what);
    report_value(inspection, FINDING_STRAY_WHITESPACE, key, detail);
    return true;
}

static void explain_name_and_namespace(struct inspection *inspection)
{
    const json_t *parent = inspection->metadata;
    if (!parent)
        parent = inspection->object->json;

    struct span name = json_text(inspection->metadata, "name");
    if (token_id_of_secret_name(name) == 0)
        inspection_report_member(inspection, FINDING_WRONG_NAME, parent, "name", excerpt_of(name).text);

    struct span namespace = secret_object_namespace(inspection->object);
    if (!span_is(namespace, BOOTSTRAP_SECRET_NAMESPACE))
        inspection_report_member(inspection, FINDING_WRONG_NAMESPACE, parent, "namespace",
                                 excerpt_of(namespace).text);
}

static void explain_deletion(struct inspection *inspection)
{
    if (!inspection->facts.not_deleting)
        inspection_report_member(inspection, FINDING_DELETING, inspection->metadata, "deletionTimestamp", "");
}

static void explain_type(struct inspection *inspection)
{
    if (inspection->facts.type_right)
        return;
    struct span type = inspection->fields.type;
    if (type.size == 0)
        type = SPAN("missing");
    inspection_report_member(inspection, FINDING_WRONG_TYPE, inspection->object->json, "type",
                             excerpt_of(type).text);
}

/* The finding never quotes the value, which may be nearly the real secret. */
static void explain_token_secret(struct inspection *inspection)
{
    if (inspection->facts.has_digest)
        return;
    if (report_whitespace(inspection, KEY_SECRET))
        return;
    size_t size = inspection->fields.token_secret.size;
    const char *detail = "has the wrong length";
    if (size == 0)
        detail = "is missing";
    else if (size == TOKEN_SECRET_LENGTH)
        detail = "has a character that no token has";
    report_value(inspection, FINDING_BAD_SECRET, KEY_SECRET, detail);
}

static void explain_token_id(struct inspection *inspection)
{
    const struct secret_fields *fields = &inspection->fields;
    if (inspection->facts.id_right)
        return;
    /* If token-id is well formed and the name has no ID, the finding about the name says enough. */
    if (token_id_parse(fields->token_id) != 0 && token_id_of_secret_name(fields->name) == 0)
        return;
    if (report_whitespace(inspection, KEY_ID))
        return;
    if (fields->token_id.size == 0)
        report_value(inspection, FINDING_WRONG_ID, KEY_ID, "is missing");
    else
        report_value(inspection, FINDING_WRONG_ID, KEY_ID, "differs from the name");
}

static void explain_expiration(struct inspection *inspection)
{
    const struct secret *facts = &inspection->facts;
    if (facts->never_expires) {
        report_value(inspection, FINDING_NEVER_EXPIRES, KEY_EXPIRATION, "");
        return;
    }
    if (!facts->expiration_valid) {
        report_whitespace(inspection, KEY_EXPIRATION);
        report_value(inspection, FINDING_BAD_EXPIRATION, KEY_EXPIRATION,
                     excerpt_of(inspection->fields.expiration).text);
        return;
    }
    if (facts->has_created && secret_expiration_passed(facts, facts->created))
        report_value(inspection, FINDING_EXPIRED_WHEN_MADE, KEY_EXPIRATION,
                     instant_format(facts->created).text);

    /* A record never changes, so this one is stored now. findings_next hides it until the token expires. */
    report_value(inspection, FINDING_EXPIRED, KEY_EXPIRATION, "");
}

static void explain_usages(struct inspection *inspection)
{
    if (inspection->usage_misspelt)
        return;

    /* Some tokens have no such usage on purpose, as the one from `kubeadm init --upload-certs`. */
    struct span usage = inspection->fields.usage_bootstrap_authentication;
    if (usage.size == 0 || span_is(usage, "false")) {
        inspection->meant_to_authenticate = false;
        report_value(inspection, FINDING_NO_AUTH_USAGE, KEY_AUTHENTICATION, "");
        return;
    }
    if (!inspection->facts.may_authenticate) {
        if (!report_whitespace(inspection, KEY_AUTHENTICATION))
            report_value(inspection, FINDING_BAD_AUTH_USAGE, KEY_AUTHENTICATION, excerpt_of(usage).text);
    }
    if (!span_is(value_of(inspection, KEY_SIGNING), "true"))
        report_value(inspection, FINDING_NO_SIGNING_USAGE, KEY_SIGNING, "");
}

static void explain_groups(struct inspection *inspection)
{
    if (inspection->facts.groups_valid)
        return;
    struct span bad = groups_first_invalid(inspection->fields.auth_extra_groups);
    if (bad.size == 0) {
        report_value(inspection, FINDING_BAD_GROUPS, KEY_GROUPS, "an empty item");
        return;
    }
    const char *hint = "";
    if (span_trim(bad).size < bad.size)
        hint = ", with white space around it";
    char detail[sizeof(struct excerpt) + 64];
    (void)snprintf(detail, sizeof detail, "the item \"%s\"%s", excerpt_of(bad).text, hint);
    report_value(inspection, FINDING_BAD_GROUPS, KEY_GROUPS, detail);
}

static void explain_node_annotation(struct inspection *inspection)
{
    if (inspection->facts.any_node_name) {
        explain_misspelt_node_annotation(inspection);
        return;
    }
    if (secret_node_pattern(&inspection->facts).size == 0)
        inspection_report_member(inspection, FINDING_BAD_NODE_NAME,
                                 json_member(inspection->metadata, "annotations"), NODE_NAME_ANNOTATION,
                                 excerpt_of(inspection->fields.node_annotation).text);
}

/* Fills in the facts and the findings. False only when memory has run out. */
static bool inspect_object(struct inspection *inspection)
{
    explain_misspelt_members(inspection);
    explain_name_and_namespace(inspection);

    /* A Secret that an API server would refuse keeps its zeroed facts, which say that it is unreadable. */
    struct problem problem;
    enum secret_form form = secret_object_check(inspection->object, &problem);
    if (form != FORM_VALID) {
        enum finding_code code = FINDING_UNREADABLE;
        if (form == FORM_UNQUOTED)
            code = FINDING_UNQUOTED_VALUE;
        findings_pack(&inspection->findings, code, problem.line, problem.text);
        return buffer_ok(&inspection->findings);
    }

    if (!collect_fields(inspection))
        return false;
    if (!secret_read(&inspection->fields, &inspection->facts, &inspection->groups))
        return false;

    explain_misspelt_data_keys(inspection);
    explain_deletion(inspection);
    explain_type(inspection);
    explain_token_secret(inspection);
    explain_token_id(inspection);
    explain_expiration(inspection);
    explain_usages(inspection);
    explain_groups(inspection);
    explain_node_annotation(inspection);
    return buffer_ok(&inspection->findings);
}

struct record *record_decode(const struct secret_object *object)
{
    struct record *record = NULL;
    char description[256];
    struct inspection inspection = {
        .object = object,
        .metadata = json_member(object->json, "metadata"),
        .groups = buffer_with_limit(VALUE_LIMIT),
        .findings = buffer_with_limit(VALUE_LIMIT),
        .meant_to_authenticate = true,
    };
    for (size_t key = 0; key < KEY_COUNT; key++)
        inspection.values[key] = buffer_with_limit(VALUE_LIMIT);

    if (!inspect_object(&inspection))
        goto out;

    /* An unreadable Secret still has the ID in its name. One outside kube-system has none, so that no lookup
     * can reach it. */
    inspection.facts.id = secret_object_id(object);

    printable_write(description, sizeof description, value_of(&inspection, KEY_DESCRIPTION),
                    CONCEAL_LONG_RUNS);
    record = record_create(&inspection.facts, buffer_span(&inspection.groups), span_of(description),
                           buffer_span(&inspection.findings));
    if (!record)
        goto out;
    record->line = document_line(object->document, object->json, NULL) & INT32_MAX; /* it has 31 bits */
    record->meant_to_authenticate = inspection.meant_to_authenticate;

out:
    /* This also wipes the copy of token-secret. */
    for (size_t key = 0; key < KEY_COUNT; key++)
        buffer_free(&inspection.values[key]);
    buffer_free(&inspection.groups);
    buffer_free(&inspection.findings);
    return record;
}

struct record *record_for_duplicate(token_id id)
{
    struct buffer findings = buffer_with_limit(KIB);
    findings_pack(&findings, FINDING_DUPLICATE_ID, 0, "");

    struct record *record = NULL;
    if (buffer_ok(&findings))
        record = record_create(&(struct secret){.id = id}, SPAN(""), SPAN(""), buffer_span(&findings));
    if (record)
        record->meant_to_authenticate = true;
    buffer_free(&findings);
    return record;
}

bool secret_looks_like_token(const struct secret_object *object)
{
    if (span_starts_with(object_metadata(object->json, "name"), BOOTSTRAP_SECRET_PREFIX))
        return true;
    if (span_is(json_text(object->json, "type"), BOOTSTRAP_SECRET_TYPE))
        return true;

    /* With the wrong name and the wrong type, it takes all three of these keys. */
    if (!secret_object_has(object, data_key_names[KEY_ID]))
        return false;
    if (!secret_object_has(object, data_key_names[KEY_SECRET]))
        return false;
    return secret_object_has(object, data_key_names[KEY_AUTHENTICATION]);
}
