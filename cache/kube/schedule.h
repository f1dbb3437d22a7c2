/* How long a reflector's requests last, and how long it waits between them. All follow --max-staleness. */
#pragma once

#include "cache/store/freshness.h"

/* A quiet watch sends nothing, so each is short, and contact is proved between one and the next.
 * A whole number of seconds. */
int64_t schedule_watch_duration(struct freshness *freshness, int64_t now);

/* How late the server may end a watch. */
int64_t schedule_watch_margin(const struct freshness *freshness);

int64_t schedule_probe_timeout(const struct freshness *freshness);
int64_t schedule_page_timeout(const struct freshness *freshness);

/* How long the copy may go without a proof of consistency before it is listed again. It has jitter. */
int64_t schedule_relist_age(const struct freshness *freshness);

/* The wait after so many earlier failures, with jitter. retry_after is what the server asked for, or zero. */
int64_t schedule_backoff(unsigned failures, int64_t retry_after);
