/* Names as Kubernetes checks them, after RFC 1123: lower case only, with no final dot. */
#pragma once

#include "auth/base/span.h"

/* 1 to 63 of [a-z0-9-], with a letter or digit at each end. A namespace has such a name. */
MUST_CHECK bool dns_label_valid(struct span label);

/* Labels joined by dots, 253 characters at most. As in Kubernetes, one label may be longer than 63. */
MUST_CHECK bool dns_subdomain_valid(struct span name);
