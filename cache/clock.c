#include "cache/clock.h"

#include <stdlib.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec time = {0};
    (void)clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

int64_t clock_monotonic(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

struct instant clock_wall(void)
{
    return (struct instant){read_clock(CLOCK_REALTIME)};
}

int64_t clock_jitter(int64_t least, int64_t most)
{
    enum {
        STEPS = 1 << 16
    };
    return least + (most - least) * arc4random_uniform(STEPS) / STEPS;
}
