/* --deny-callers: certificates refused by SHA-256 fingerprint. */
#pragma once

#include "server/setting.h"

struct deny_list;
extern const struct setting_type deny_list_type;

/* Returns false only if the certificate is certainly not listed, so any error counts as listed. A NULL list
 * names no certificate. Any thread may call this. */
MUST_CHECK bool deny_list_names(const struct deny_list *list, struct span der);

/* The same for a certificate that no caller can have re-encoded, so only its own fingerprint is looked up. */
MUST_CHECK bool deny_list_names_exactly(const struct deny_list *list, struct span der);
