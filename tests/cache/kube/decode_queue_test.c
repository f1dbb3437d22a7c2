#include "cache/kube/decode_queue.h"

#include "cache/sources/watched_cluster.h"
#include "support/suite.h"

static uv_loop_t loop;
static struct memory_budget memory;
static struct decode_queue queue;
static struct decode_job *jobs[8];
static struct list_decoder lists[COUNT_OF(jobs)];
static char order[COUNT_OF(jobs) + 1];

/* The pages are empty, which is quick to refuse. Only the order matters here. */
static void on_done(void *context)
{
    struct list_decoder *list = context;
    order[strlen(order)] = (char)('0' + (list - lists));
    EXPECT(!decode_job_finish(jobs[list - lists], &(struct problem){0}));
    list_decoder_reset(list);
}

static void start(void)
{
    EXPECT(uv_loop_init(&loop) == 0);
    decode_queue_start(&queue, &loop, &memory);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        lists[i] = list_decoder_for(&token_handler, NULL);
        jobs[i] = decode_job_start(
            &queue, &(struct decode_order){.list = &lists[i], .on_done = on_done, .context = &lists[i]});
        EXPECT(decode_job_is_ordinary(jobs[i]));
    }
}

static const char *run(void)
{
    (void)uv_run(&loop, UV_RUN_DEFAULT);
    decode_queue_stop(&queue);
    (void)uv_run(&loop, UV_RUN_DEFAULT);
    EXPECT(uv_loop_close(&loop) == 0);
    return order;
}

TEST(jobs_run_in_order_of_arrival)
{
    start();
    decode_job_cancel(jobs[2]);
    EXPECT_TEXT(run(), "0134567");
}

TEST(hurried_jobs_go_first_but_get_only_every_other_turn)
{
    start();
    decode_job_hurry(jobs[7]);
    decode_job_hurry(jobs[4]);
    decode_job_hurry(jobs[5]);
    decode_job_hurry(jobs[6]);
    decode_job_hurry(jobs[7]);
    decode_job_cancel(jobs[4]);
    EXPECT_TEXT(run(), "7051623");
}
