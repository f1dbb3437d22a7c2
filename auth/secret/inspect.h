/* Turns a Secret into its record: the built-in authenticator's rules, and a finding for each that fails. */
#pragma once

#include "auth/secret/object.h"
#include "auth/secret/secret.h"

/* Whether its name, type or keys show that someone meant this Secret as a bootstrap token. */
bool secret_looks_like_token(const struct secret_object *object);

/* A Secret that can't be read still gives a record, which says so. NULL only when memory has run out. */
MUST_CHECK struct secret *secret_inspect(const struct secret_object *object);

/* The record that stands in for two with one ID. */
MUST_CHECK struct secret *secret_for_duplicate(token_id id);
