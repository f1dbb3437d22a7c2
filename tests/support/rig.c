#include "support/rig.h"

#include "auth/authenticate.h"
#include "support/apiserver.h"
#include "support/clock.h"
#include "support/events.h"
#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#include <stdlib.h>

struct fleet fleet;
static uv_loop_t loop;

static void *curl_resize(void *memory, size_t size)
{
    return heap_refuses(HEAP_CURL) ? NULL : heap_resize_unhooked(memory, size);
}

static void *curl_allocate(size_t size)
{
    return curl_resize(NULL, size);
}

static void *curl_allocate_zeroed(size_t count, size_t size)
{
    void *memory = curl_allocate(count * size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

static char *curl_copy(const char *text)
{
    char *copy = curl_allocate(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

void rig_start(void)
{
    EXPECT(curl_global_init_mem(CURL_GLOBAL_DEFAULT, curl_allocate, free, curl_resize, curl_copy,
                                curl_allocate_zeroed) == CURLE_OK);
    clock_advance(0);
    EXPECT(uv_loop_init(&loop) == 0 && fleet_start(&fleet, &loop, RIG_STALENESS, note_taker));
}

void rig_stop(void)
{
    fleet_stop(&fleet);
    EXPECT(uv_run(&loop, UV_RUN_DEFAULT) == 0 && uv_loop_close(&loop) == 0);
    fleet_destroy(&fleet);
    apiserver_hang_up();
    heard();
    clock_release();
}

static void turn(int64_t duration)
{
    clock_advance(duration);
    uv_run(&loop, UV_RUN_NOWAIT);
    while (loop.active_reqs.count > 0 || fleet.followers.loading_threads > 0)
        uv_run(&loop, UV_RUN_ONCE);
    apiserver_serve();
}

void rig_settle(void)
{
    for (int i = 0; i < 25; i++)
        turn(4 * MILLISECOND);
}

void rig_pass(unsigned seconds)
{
    for (; seconds > 0; seconds--) {
        turn(900 * MILLISECOND);
        rig_settle();
    }
}

const char *reason_in(struct cluster *cluster, const char *id)
{
    struct cluster_lister lister;
    struct verdict verdict =
        authenticate(&(struct authenticator){cluster_lister_open(&lister, cluster), NULL, cluster->name},
                     span_of(text_of("%s." SAMPLE_SECRET, id)), time_of(SAMPLE_CREATED));
    const char *name = reason_info(verdict.reason)->name;
    cluster_lister_close(&lister);
    return name;
}

const char *rig_reason(const char *cluster, const char *id)
{
    struct cluster *found = registry_find(&fleet.registry, cluster);
    const char *reason = found ? reason_in(found, id) : "no cluster";
    cluster_release(found);
    return reason;
}

bool is_failure(const char *reason)
{
    enum reason parsed;
    return reason_parse(span_of(reason), &parsed) && reason_info(parsed)->answer == ANSWER_FAILURE;
}
