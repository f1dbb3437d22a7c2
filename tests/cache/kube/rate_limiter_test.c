#include "cache/kube/rate_limiter.h"

#include "support/clock.h"
#include "support/suite.h"

static uv_loop_t loop;
static struct rate_limiter rate_limiter;
static struct rate_limiter_entry turns[200];
static unsigned taken;
static const struct rate_limiter_entry *last;

static void take(void *turn)
{
    taken++;
    last = turn;
}

static void pass(int milliseconds)
{
    for (int i = 0; i < milliseconds; i++) {
        clock_advance(MILLISECOND);
        (void)uv_run(&loop, UV_RUN_NOWAIT);
    }
}

/* The first half are retries. */
static void start(void)
{
    clock_advance(0);
    EXPECT(uv_loop_init(&loop) == 0);
    rate_limiter_start(&rate_limiter, &loop);
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        turns[i] = (struct rate_limiter_entry){.start = take, .context = &turns[i]};
        rate_limiter_add(&rate_limiter, &turns[i], i < COUNT_OF(turns) / 2);
    }
}

static void finish(void)
{
    rate_limiter_stop(&rate_limiter);
    (void)uv_run(&loop, UV_RUN_DEFAULT);
    EXPECT(uv_loop_close(&loop) == 0);
    clock_release();
}

TEST(thirty_two_go_at_once_and_then_one_every_4_ms_with_retries_last)
{
    start();
    pass(1);
    EXPECT_EQUAL(taken, 32);
    pass(40);
    EXPECT_EQUAL(taken, 42);
    EXPECT(last == &turns[141]);
    finish();
}

TEST(sixty_four_may_be_unanswered_and_each_holds_its_place_for_a_second)
{
    start();
    pass(900);
    EXPECT_EQUAL(taken, 64);
    rate_limiter_finish(&rate_limiter, &turns[163]);
    rate_limiter_finish(&rate_limiter, &turns[0]);
    pass(50);
    EXPECT_EQUAL(taken, 65);
    pass(3000);
    EXPECT_EQUAL(taken, COUNT_OF(turns));
    finish();
}
