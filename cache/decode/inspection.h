/* What inspect.c and misspelt_keys.c share while they put one Secret's faults into words. */
#pragma once

#include "cache/decode/finding.h"
#include "cache/decode/secret_object.h"

/* The keys of a Secret's data that bootgate reads. */
enum data_key {
    KEY_SECRET,
    KEY_ID,
    KEY_EXPIRATION,
    KEY_AUTHENTICATION,
    KEY_GROUPS,
    KEY_SIGNING,
    KEY_DESCRIPTION,
    KEY_COUNT,
};

extern const char *const data_key_names[KEY_COUNT];

/* One Secret on its way to becoming a record. */
struct inspection {
    const struct secret_object *object;
    const json_t *metadata;
    struct buffer values[KEY_COUNT];
    struct secret_fields fields; /* points into the object and into values */
    struct secret facts;
    struct buffer groups;
    struct buffer findings;
    bool meant_to_authenticate;
    bool usage_misspelt; /* or the key that should hold it is */
};

/* Adds a finding at the line of parent[key]. */
void inspection_report_member(struct inspection *inspection, enum finding_code code, const json_t *parent,
                              const char *key, const char *detail);

/* Each adds a finding for a key that is absent where one like it is present. */
void explain_misspelt_members(struct inspection *inspection);
void explain_misspelt_data_keys(struct inspection *inspection);
void explain_misspelt_node_annotation(struct inspection *inspection);
