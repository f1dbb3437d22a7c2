/* Decodes large pages and events on other threads, so that no tenant's JSON holds up the event loop.
 *
 * There are two lanes, each running one job at a time, in order of arrival. A tenant can have only one job
 * for its list and one for its watch, so the tenants in a lane take turns. Ordinary lists have a lane of
 * their own, and never wait behind a huge one. Jobs that a held review waits for get every other turn.
 * Event loop only. */
#pragma once

#include "cache/kube/list_decoder.h"
#include "cache/kube/memory_budget.h"
#include "cache/kube/watch_decoder.h"

#include <uv.h>

/* Text up to this size is decoded on the loop, which takes a millisecond or two at worst. */
#define DECODE_INLINE_LIMIT (32 * KIB)

struct decode_job;

struct decode_lane {
    struct decode_job *waiting;
    struct decode_job *hurried;
    struct decode_job *running;
    bool last_was_hurried;
};

struct decode_queue {
    struct memory_budget *memory;
    uv_timer_t timer;
    struct decode_lane ordinary;
    struct decode_lane huge;
};

void decode_queue_start(struct decode_queue *queue, uv_loop_t *loop, struct memory_budget *memory);

/* Cancel every job first. Run the loop to its end before freeing the queue. */
void decode_queue_stop(struct decode_queue *queue);

/* Exactly one of the decoders is given, with its page or event in hand. */
struct decode_order {
    struct list_decoder *list;
    struct watch_decoder *watch;
    size_t text_size;
    void (*on_done)(void *context);
    void *context;
};

/* Moves the decoder's contents into a job, which leaves the decoder empty. NULL when memory has run out. */
MUST_CHECK struct decode_job *decode_job_start(struct decode_queue *queue, const struct decode_order *order);
bool decode_job_is_done(const struct decode_job *job);

/* For a job that is done: moves the contents back, frees the job, and gives the result of the decoding. */
MUST_CHECK bool decode_job_finish(struct decode_job *job, struct problem *problem);

/* These all take NULL. A cancelled job frees its contents, and calls nobody. */
void decode_job_cancel(struct decode_job *job);
void decode_job_hurry(struct decode_job *job);
bool decode_job_is_ordinary(const struct decode_job *job);
size_t decode_job_bytes(const struct decode_job *job);
