#include "cache/priority.h"

#include "auth/document/arena.h"
#include "cache/clock.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#define CONTESTED_FOR (100 * MILLISECOND)
enum {
    PAUSE_MICROS = 20
};

static _Thread_local struct {
    bool gives_way;
    long preemptions;
    int64_t preempted_at;
    int64_t next_pause;
} thread;

/* It keeps its full share of the core: with less, a flood of reviews could leave a large cluster stale. */
void thread_give_way(void)
{
    /* Where a sandbox forbids this, only latency suffers. */
    if (!thread.gives_way)
        (void)sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    thread.gives_way = true;
    arena_set_pause(thread_pause);
}

void thread_pause(void)
{
    int64_t now = clock_monotonic();
    struct rusage usage;
    if (!thread.gives_way || now < thread.next_pause || getrusage(RUSAGE_THREAD, &usage) != 0)
        return;
    if (usage.ru_nivcsw != thread.preemptions)
        thread.preempted_at = now;
    thread.preemptions = usage.ru_nivcsw;
    if (now - thread.preempted_at < CONTESTED_FOR)
        (void)usleep(PAUSE_MICROS);
    /* It earns half of the time that it was away, so its work always has a third of the core. */
    int64_t back = clock_monotonic();
    thread.next_pause = back + PAUSE_MICROS + (back - now) / 2;
}
