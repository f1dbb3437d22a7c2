/* Stands in for the monotonic clocks of the whole process, libuv's and libcurl's included. */
#pragma once

#include "auth/base/instant.h"

/* From the first call, time passes only through this. */
void clock_advance(int64_t duration);

/* Back to the real time, which Check needs in order to time the test. */
void clock_release(void);
