/* A half-written file is often valid YAML, so a file is taken as whole only once it has been still. */
#pragma once

#include "auth/base/instant.h"

#include <stdbool.h>

/* A second, less the error of a timer, so that two polls a second apart always span it. */
#define SETTLING_TIME (990 * MILLISECOND)

/* How long the start waits for a file to be still, and how long a later change may go on unreported. */
#define LONGEST_WAIT_AT_START (5 * SECOND)
#define LONGEST_SETTLING (10 * SECOND)
#define NEVER_STILL "it changes every second, so no version of it can be taken as whole"

/* The same files may load later, as when descriptors had run out. Zeroed is no failure. */
struct retry {
    int64_t delay;
    int64_t due_at; /* monotonic */
};

/* After a failure. Each delay is twice the last, from one second to about half a minute. */
static inline void retry_later(struct retry *retry, int64_t now)
{
    if (retry->delay == 0)
        retry->delay = SETTLING_TIME;
    else if (retry->delay < 30 * SECOND)
        retry->delay *= 2;
    retry->due_at = now + retry->delay;
}

static inline bool retry_is_due(const struct retry *retry, int64_t now)
{
    return retry->delay > 0 && now >= retry->due_at;
}
