#include "cache/kube/rate_limiter.h"

#include "support/clock.h"
#include "support/suite.h"

static uv_loop_t loop;
static struct rate_limiter rate_limiter;
static struct rate_limiter_entry turns[200];
static unsigned taken;
static unsigned stalls;
static const struct rate_limiter_entry *last;

static void take(void *turn)
{
    taken++;
    last = turn;
}

static void count_stall(void *turn)
{
    (void)turn;
    stalls++;
}

static void pass(int milliseconds)
{
    for (int i = 0; i < milliseconds; i++) {
        clock_advance(MILLISECOND);
        (void)uv_run(&loop, UV_RUN_NOWAIT);
    }
}

static void add(size_t turn, size_t server, bool is_retry)
{
    turns[turn] =
        (struct rate_limiter_entry){.start = take, .on_stalled = count_stall, .context = &turns[turn]};
    rate_limiter_add(&rate_limiter, &turns[turn], &(struct fingerprint){{(unsigned char)server}}, is_retry);
}

static void start_empty(void)
{
    clock_advance(0);
    EXPECT(uv_loop_init(&loop) == 0);
    rate_limiter_start(&rate_limiter, &loop);
}

/* Each has a server of its own, and the first half are retries. */
static void start(void)
{
    start_empty();
    for (size_t i = 0; i < COUNT_OF(turns); i++)
        add(i, i, i < COUNT_OF(turns) / 2);
}

/* The last has a server of its own, and is a retry. */
static void start_on_one_server(void)
{
    start_empty();
    for (size_t i = 0; i < COUNT_OF(turns) - 1; i++)
        add(i, 0, false);
    add(COUNT_OF(turns) - 1, 1, true);
}

static void finish(void)
{
    for (size_t i = 0; i < COUNT_OF(turns); i++)
        rate_limiter_remove(&rate_limiter, &turns[i]);
    EXPECT_EQUAL(name_table_count(&rate_limiter.servers), 0);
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

TEST(a_page_that_waits_to_be_decoded_holds_its_place_however_late_it_came)
{
    start();
    pass(1500);
    EXPECT_EQUAL(taken, 128);
    for (size_t i = 100; i < 164; i++)
        rate_limiter_set_decoding(&rate_limiter, &turns[i], true);
    pass(3000);
    EXPECT_EQUAL(taken, 128);
    rate_limiter_finish(&rate_limiter, &turns[100]);
    pass(500);
    EXPECT_EQUAL(taken, 129);
    rate_limiter_set_decoding(&rate_limiter, &turns[101], false);
    pass(100);
    EXPECT_EQUAL(taken, 130);
    finish();
}

TEST(a_slow_server_has_sixteen_handshakes_and_holds_up_no_other)
{
    start_on_one_server();
    pass(5000);
    EXPECT_EQUAL(taken, 17);
    EXPECT(last == &turns[199]);
    rate_limiter_connected(&rate_limiter, &turns[3]);
    rate_limiter_connected(&rate_limiter, &turns[3]);
    rate_limiter_finish(&rate_limiter, &turns[4]);
    rate_limiter_connected(&rate_limiter, &turns[50]);
    pass(5000);
    EXPECT_EQUAL(taken, 19);
    EXPECT(last == &turns[16]);
    finish();
}

TEST(the_turn_of_an_entry_that_is_removed_goes_to_the_next)
{
    start_on_one_server();
    pass(100);
    rate_limiter_connected(&rate_limiter, &turns[0]);
    rate_limiter_remove(&rate_limiter, &turns[16]);
    rate_limiter_remove(&rate_limiter, &turns[18]);
    rate_limiter_connected(&rate_limiter, &turns[1]);
    pass(100);
    EXPECT_EQUAL(taken, 19);
    EXPECT(last == &turns[17]);
    finish();
}

TEST(a_first_try_goes_before_the_retries_that_wait_for_its_server)
{
    start_empty();
    for (size_t i = 0; i < 100; i++)
        add(i, 0, true);
    pass(100);
    add(100, 0, false);
    pass(100);
    rate_limiter_connected(&rate_limiter, &turns[0]);
    pass(100);
    EXPECT_EQUAL(taken, 17);
    EXPECT(last == &turns[100]);
    finish();
}

TEST(those_that_wait_hear_once_of_handshakes_that_take_five_seconds)
{
    start_on_one_server();
    pass(4900);
    rate_limiter_finish(&rate_limiter, &turns[0]);
    EXPECT_EQUAL(stalls, 0);
    pass(200);
    rate_limiter_finish(&rate_limiter, &turns[1]);
    rate_limiter_finish(&rate_limiter, &turns[2]);
    EXPECT_EQUAL(stalls, 199 - 17);
    finish();
}
