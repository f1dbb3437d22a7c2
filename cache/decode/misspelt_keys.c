/* Findings for the keys of a Secret that are ignored because they are misspelt or in the wrong place. */
#include "auth/base/printable.h"
#include "auth/join.h"
#include "cache/decode/inspection.h"
#include "cache/decode/spelling.h"

#include <stdio.h>

static void report_misspelling(struct inspection *inspection, enum finding_code code, const json_t *parent,
                               const char *typed, const char *meant, const char *place)
{
    char detail[sizeof(struct excerpt) + 128];
    (void)snprintf(detail, sizeof detail, "the key \"%s\" is ignored, and looks meant as \"%s\"%s",
                   excerpt_of_key(typed).text, meant, place);
    inspection_report_member(inspection, code, parent, typed, detail);
}

/* Adds a finding if parent lacks the key but has one like it, and returns whether it did. */
static bool explain_misspelt_member(struct inspection *inspection, enum finding_code code,
                                    const json_t *parent, const char *meant)
{
    if (json_object_get(parent, meant))
        return false;
    const char *typed = spelling_find_similar_key(parent, meant);
    if (!typed)
        return false;
    report_misspelling(inspection, code, parent, typed, meant, "");
    return true;
}

void explain_misspelt_members(struct inspection *inspection)
{
    static const char *const in_secret[] = {"apiVersion", "kind", "metadata", "type"};
    static const char *const in_metadata[] = {"name", "namespace", "creationTimestamp", "annotations"};
    for (size_t i = 0; i < COUNT_OF(in_secret); i++)
        explain_misspelt_member(inspection, FINDING_MISSPELT_KEY, inspection->object->json, in_secret[i]);
    for (size_t i = 0; i < COUNT_OF(in_metadata); i++)
        explain_misspelt_member(inspection, FINDING_MISSPELT_KEY, inspection->metadata, in_metadata[i]);
}

static void explain_misspelt_data_maps(struct inspection *inspection)
{
    static const char *const data_maps[] = {"stringData", "data"};
    bool lacks_usage = !secret_object_has(inspection->object, data_key_names[KEY_AUTHENTICATION]);
    enum finding_code code = FINDING_MISSPELT_KEY;
    if (lacks_usage)
        code = FINDING_MISSPELT_REQUIRED_KEY;
    for (size_t i = 0; i < COUNT_OF(data_maps); i++) {
        if (explain_misspelt_member(inspection, code, inspection->object->json, data_maps[i]))
            inspection->usage_misspelt = lacks_usage;
    }
}

static const char *find_misspelt_data_key(const json_t *parent, enum data_key key)
{
    const char *typed = spelling_find_similar_key(parent, data_key_names[key]);
    /* "expires", "expiry" and "expired" are far from "expiration", but each is one slip from this. */
    if (!typed && key == KEY_EXPIRATION)
        typed = spelling_find_similar_key(parent, "expire");
    return typed;
}

static void explain_misspelt_data_key(struct inspection *inspection, enum data_key key)
{
    if (secret_object_has(inspection->object, data_key_names[key]))
        return;
    enum finding_code code = FINDING_MISSPELT_KEY;
    if (key == KEY_SECRET || key == KEY_ID || key == KEY_AUTHENTICATION)
        code = FINDING_MISSPELT_REQUIRED_KEY;

    /* A key that lost its indentation is in the Secret itself. */
    const json_t *secret = inspection->object->json;
    const json_t *parents[] = {json_member(secret, "stringData"), json_member(secret, "data"), secret};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        const char *typed = find_misspelt_data_key(parents[i], key);
        if (!typed)
            continue;
        const char *place = "";
        if (parents[i] == secret)
            place = " under stringData";
        report_misspelling(inspection, code, parents[i], typed, data_key_names[key], place);
        if (key == KEY_AUTHENTICATION)
            inspection->usage_misspelt = true;
        return;
    }
}

void explain_misspelt_data_keys(struct inspection *inspection)
{
    explain_misspelt_data_maps(inspection);
    for (enum data_key key = 0; key < KEY_COUNT; key++)
        explain_misspelt_data_key(inspection, key);
}

/* A token whose annotation is misspelt, or in the wrong place, can ask for any name. */
void explain_misspelt_node_annotation(struct inspection *inspection)
{
    const json_t *annotations = json_member(inspection->metadata, "annotations");
    const json_t *secret = inspection->object->json;
    const json_t *parents[] = {annotations, json_member(inspection->metadata, "labels"), inspection->metadata,
                               json_member(secret, "stringData"), json_member(secret, "data")};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        const char *typed = spelling_find_similar_key(parents[i], NODE_NAME_ANNOTATION);
        /* The flag that sets it is --node. */
        if (!typed)
            typed = spelling_find_similar_key(parents[i], "bootgate/node");
        if (!typed)
            continue;
        const char *place = " under annotations";
        if (parents[i] == annotations)
            place = "";
        report_misspelling(inspection, FINDING_MISSPELT_KEY, parents[i], typed, NODE_NAME_ANNOTATION, place);
        return;
    }
}
