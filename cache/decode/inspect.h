/* Turns a Secret into its record: the facts from auth/secret.c, and a finding for each rule that fails.
 * Any thread may call these. The caller releases each record with record_release. */
#pragma once

#include "cache/decode/record.h"
#include "cache/decode/secret_object.h"

/* Whether its name, type or keys show that someone meant this Secret as a bootstrap token. */
bool secret_looks_like_token(const struct secret_object *object);

/* A Secret that can't be read still gives a record, which says so. NULL only when memory has run out. */
MUST_CHECK struct record *record_decode(const struct secret_object *object);

/* An unreadable record that stands in for two Secrets with one ID. NULL when memory has run out. */
MUST_CHECK struct record *record_for_duplicate(token_id id);
