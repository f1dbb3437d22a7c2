/* What the replicas say, put together. Only the main thread calls these. */
#pragma once

#include "server/cli/query/replicas.h"

/* The verdict of the first replica that can vouch for one, with the latest history from any of them, and a
 * "replicas" list of what each said. Release it before the next request. Returns NULL when memory runs out.
 */
MUST_CHECK json_t *merge_token(const struct replicas *replicas);

/* What the replica's last reply says of the replica itself: its cache, policy and so on. The caller frees the
 * result, which outlives the reply. Returns NULL when memory runs out. */
MUST_CHECK json_t *replica_summary(const struct replica *replica);

/* One of a summary's "reloadFailures", in a line. */
struct printable_text describe_reload_failure(const json_t *failure);
