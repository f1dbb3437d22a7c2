/* The two clocks. Whatever judges time takes it as an argument, so that tests can move it. */
#pragma once

#include "auth/base/instant.h"

/* Microseconds that never go back, and that count while the machine is suspended. */
int64_t clock_monotonic(void);
struct instant clock_wall(void);

/* A duration picked evenly from least to most. */
int64_t clock_jitter(int64_t least, int64_t most);
