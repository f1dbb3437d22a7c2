/* The cache never prints. It reports its events to this observer, which logs them. */
#pragma once

#include "cache/observer.h"
#include "server/api/tallies.h"

/* The observer also notes failed reloads in the tallies, which must outlive it. Any thread may call it. */
struct observer cache_observer(struct tallies *tallies);
