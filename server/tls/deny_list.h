/* --deny-callers: certificates refused by SHA-256 fingerprint. */
#pragma once

#include "server/setting.h"

struct deny_list;
extern const struct setting_type deny_list_type;

/* Any thread. False only where the certificate is surely not listed. A NULL list names none. */
MUST_CHECK bool deny_list_names(const struct deny_list *list, struct span der);
