/* One token, from what each replica says of it. */
#pragma once

#include "server/cli/query/replicas.h"

/* The verdict of the first replica that can vouch for one, with the latest history from any of them, and a
 * "replicas" list of what each said. Release it before the next request. Returns NULL when memory runs out.
 */
MUST_CHECK json_t *merge_token(const struct replicas *replicas);
