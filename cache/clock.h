/* The monotonic clock and the wall clock. Code that compares times takes the time as an argument, so that
 * tests can set it. Any thread may call these. */
#pragma once

#include "auth/base/instant.h"

/* Microseconds that never go back, and that count while the machine is suspended. */
int64_t clock_monotonic(void);
struct instant clock_wall(void);

/* A random duration, uniformly distributed from least to most. */
int64_t clock_jitter(int64_t least, int64_t most);
