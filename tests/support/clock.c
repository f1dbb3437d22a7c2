#include "support/clock.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int stand_in(clockid_t clock, struct timespec *time) __asm__("clock_gettime");

static _Atomic int64_t frozen_at;

int stand_in(clockid_t clock, struct timespec *time)
{
    int64_t now = frozen_at;
    if (now == 0 || (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE &&
                     clock != CLOCK_MONOTONIC_RAW && clock != CLOCK_BOOTTIME))
        return (int)syscall(SYS_clock_gettime, clock, time);
    *time = (struct timespec){now / SECOND, now % SECOND * 1000};
    return 0;
}

void clock_advance(int64_t duration)
{
    struct timespec now = {0};
    (void)stand_in(CLOCK_MONOTONIC, &now);
    frozen_at = now.tv_sec * SECOND + now.tv_nsec / 1000 + duration;
}

void clock_release(void)
{
    frozen_at = 0;
}
