/* Turns a Secret into its record: the built-in authenticator's rules, and a finding for each that fails. */
#pragma once

#include "cache/decode/record.h"
#include "cache/decode/secret_object.h"

/* Whether its name, type or keys show that someone meant this Secret as a bootstrap token. */
bool secret_looks_like_token(const struct secret_object *object);

/* A Secret that can't be read still gives a record, which says so. NULL only when memory has run out. */
MUST_CHECK struct record *record_decode(const struct secret_object *object);

/* The record that stands in for two with one ID. */
MUST_CHECK struct record *record_for_duplicate(token_id id);
