#include "cache/decode/inspect.h"

#include "auth/base/printable.h"
#include "auth/groups.h"
#include "cache/decode/finding.h"

#include <stdio.h>

/* Above any value that a file or an event can hold, so that only a lack of memory fails a buffer here. */
#define VALUE_LIMIT (128 * MIB)

struct inspection {
    const struct secret_object *object;
    struct secret facts;
    struct buffer findings;
    struct buffer groups;
    char description[256];
    const char *key; /* the value in hand */
    struct buffer value;
    bool digest_failed;
    unsigned line;
    bool meant_to_authenticate;
};

static struct span take_value(struct inspection *inspection, const char *key)
{
    inspection->key = key;
    buffer_truncate(&inspection->value, 0);
    secret_object_value(inspection->object, key, &inspection->value);
    return buffer_span(&inspection->value);
}

static void find(struct inspection *inspection, enum finding_code code, const char *detail)
{
    findings_pack(&inspection->findings, code, secret_object_line(inspection->object, inspection->key),
                  detail);
}

static void find_at(struct inspection *inspection, enum finding_code code, const json_t *parent,
                    const char *key, const char *detail)
{
    findings_pack(&inspection->findings, code, document_line(inspection->object->document, parent, key),
                  detail);
}

/* Reports the value in hand if white space surrounds it. */
static bool find_whitespace(struct inspection *inspection)
{
    struct span value = buffer_span(&inspection->value);
    if (span_trim(value).size == value.size)
        return false;
    char last = value.data[value.size - 1];
    const char *what = last == '\n'     ? "a trailing newline"
                       : is_space(last) ? "trailing white space"
                                        : "leading white space";
    char detail[96];
    (void)snprintf(detail, sizeof detail, "%s has %s", inspection->key, what);
    find(inspection, FINDING_STRAY_WHITESPACE, detail);
    return true;
}

static void inspect_place(struct inspection *inspection)
{
    const json_t *metadata = json_member(inspection->object->json, "metadata");
    struct span name = json_text(metadata, "name");
    struct span namespace = secret_object_namespace(inspection->object);
    inspection->facts.id = secret_object_id(inspection->object);
    if (token_id_of_secret_name(name) == 0)
        find_at(inspection, FINDING_WRONG_NAME, metadata ? metadata : inspection->object->json, "name",
                excerpt_of(name).text);
    if (!span_is(namespace, TOKEN_SECRET_NAMESPACE))
        find_at(inspection, FINDING_WRONG_NAMESPACE, metadata, "namespace", excerpt_of(namespace).text);
}

static void inspect_metadata(struct inspection *inspection)
{
    struct secret *facts = &inspection->facts;
    const json_t *json = inspection->object->json;
    const json_t *metadata = json_member(json, "metadata");
    facts->has_created = instant_parse(json_text(metadata, "creationTimestamp"), &facts->created);
    facts->not_deleting = json_member(metadata, "deletionTimestamp") == NULL;
    if (!facts->not_deleting)
        find_at(inspection, FINDING_DELETING, metadata, "deletionTimestamp", "");
    struct span type = json_text(json, "type");
    facts->type_right = span_is(type, TOKEN_SECRET_TYPE);
    if (!facts->type_right)
        find_at(inspection, FINDING_WRONG_TYPE, json, "type",
                type.size > 0 ? excerpt_of(type).text : "missing");
}

static void inspect_secret(struct inspection *inspection)
{
    struct span value = take_value(inspection, "token-secret");
    if (token_secret_valid(value)) {
        inspection->facts.has_digest = digest_compute(value, &inspection->facts.digest);
        inspection->digest_failed = !inspection->facts.has_digest;
    } else if (!find_whitespace(inspection)) {
        find(inspection, FINDING_BAD_SECRET,
             value.size == 0                     ? "is missing"
             : value.size == TOKEN_SECRET_LENGTH ? "has a character that no token has"
                                                 : "has the wrong length");
    }
}

static void inspect_id(struct inspection *inspection)
{
    struct span value = take_value(inspection, "token-id");
    token_id named = token_id_of_secret_name(object_metadata(inspection->object->json, "name"));
    token_id given = token_id_parse(value);
    inspection->facts.id_right = given != 0 && given == named;
    /* Where the name has no ID, its own finding says enough. */
    if ((given == 0 || (named != 0 && given != named)) && !find_whitespace(inspection))
        find(inspection, FINDING_WRONG_ID, value.size == 0 ? "is missing" : "differs from the name");
}

static void inspect_expiration(struct inspection *inspection)
{
    struct secret *facts = &inspection->facts;
    struct span value = take_value(inspection, "expiration");
    facts->never_expires = value.size == 0;
    facts->expiration_valid = facts->never_expires || instant_parse(value, &facts->expires);
    if (facts->never_expires) {
        find(inspection, FINDING_NEVER_EXPIRES, "");
    } else if (facts->expiration_valid) {
        if (facts->has_created && facts->expires.micros <= facts->created.micros)
            find(inspection, FINDING_EXPIRED_WHEN_MADE, instant_format(facts->created).text);
        find(inspection, FINDING_EXPIRED, "");
    } else {
        find_whitespace(inspection);
        find(inspection, FINDING_BAD_EXPIRATION, excerpt_of(value).text);
    }
}

static void inspect_usages(struct inspection *inspection)
{
    struct secret *facts = &inspection->facts;
    struct span value = take_value(inspection, "usage-bootstrap-authentication");
    facts->may_authenticate = span_is(value, "true");
    inspection->meant_to_authenticate = value.size > 0 && !span_is(value, "false");
    if (!inspection->meant_to_authenticate)
        find(inspection, FINDING_NO_AUTH_USAGE, "");
    else if (!facts->may_authenticate && !find_whitespace(inspection))
        find(inspection, FINDING_BAD_AUTH_USAGE, excerpt_of(value).text);

    if (inspection->meant_to_authenticate &&
        !span_is(take_value(inspection, "usage-bootstrap-signing"), "true"))
        find(inspection, FINDING_NO_SIGNING_USAGE, "");
}

static void inspect_groups(struct inspection *inspection)
{
    struct span value = take_value(inspection, "auth-extra-groups");
    struct span bad;
    inspection->facts.groups_valid = groups_valid(value, &bad);
    if (inspection->facts.groups_valid) {
        groups_normalize(value, &inspection->groups);
        return;
    }
    char detail[sizeof(struct excerpt) + 64];
    (void)snprintf(detail, sizeof detail, "the item \"%s\"%s", excerpt_of(bad).text,
                   span_trim(bad).size < bad.size ? ", with white space around it" : "");
    find(inspection, FINDING_BAD_GROUPS, bad.size > 0 ? detail : "an empty item");
}

static void inspect_contents(struct inspection *inspection)
{
    struct problem problem;
    enum secret_form form = secret_object_check(inspection->object, &problem);
    if (form != FORM_VALID) {
        findings_pack(&inspection->findings,
                      form == FORM_UNQUOTED ? FINDING_UNQUOTED_VALUE : FINDING_UNREADABLE, problem.line,
                      problem.text);
        return;
    }
    inspection->facts.readable = true;
    inspect_metadata(inspection);
    inspect_secret(inspection);
    inspect_id(inspection);
    inspect_expiration(inspection);
    inspect_usages(inspection);
    inspect_groups(inspection);
    printable_write(inspection->description, sizeof inspection->description,
                    take_value(inspection, "description"), CONCEAL_LONG_RUNS);
}

static struct inspection inspection_start(const struct secret_object *object)
{
    return (struct inspection){.object = object,
                               .meant_to_authenticate = true,
                               .findings = buffer_with_limit(VALUE_LIMIT),
                               .groups = buffer_with_limit(VALUE_LIMIT),
                               .value = buffer_with_limit(VALUE_LIMIT)};
}

static struct record *inspection_finish(struct inspection *inspection)
{
    struct record *secret = NULL;
    if (buffer_ok(&inspection->findings) && buffer_ok(&inspection->groups) && buffer_ok(&inspection->value) &&
        !inspection->digest_failed)
        secret = record_create(&inspection->facts, buffer_span(&inspection->groups),
                               span_of(inspection->description), buffer_span(&inspection->findings));
    if (secret) {
        secret->line = inspection->line & INT32_MAX;
        secret->meant_to_authenticate = inspection->meant_to_authenticate;
    }
    buffer_free(&inspection->findings);
    buffer_free(&inspection->groups);
    buffer_free(&inspection->value);
    return secret;
}

struct record *record_decode(const struct secret_object *object)
{
    struct inspection inspection = inspection_start(object);
    inspection.line = document_line(object->document, object->json, NULL);
    inspect_place(&inspection);
    inspect_contents(&inspection);
    return inspection_finish(&inspection);
}

struct record *record_for_duplicate(token_id id)
{
    struct inspection inspection = inspection_start(NULL);
    inspection.facts.id = id;
    findings_pack(&inspection.findings, FINDING_DUPLICATE_ID, 0, "");
    return inspection_finish(&inspection);
}

bool secret_looks_like_token(const struct secret_object *object)
{
    struct span name = object_metadata(object->json, "name");
    return span_take_prefix(&name, TOKEN_SECRET_PREFIX) ||
           span_is(json_text(object->json, "type"), TOKEN_SECRET_TYPE) ||
           (secret_object_has(object, "token-id") && secret_object_has(object, "token-secret") &&
            secret_object_has(object, "usage-bootstrap-authentication"));
}
