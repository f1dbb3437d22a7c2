#include "cache/store/freshness.h"

#include "support/events.h"
#include "support/heap.h"
#include "support/suite.h"

#define START HOUR
#define STALENESS (30 * SECOND)

static struct freshness freshness;

static void begin(int64_t max_staleness)
{
    freshness_init(&freshness, max_staleness, &note_taker, (struct event){.type = EVENT_CLUSTER_STATE});
}

static void begin_live(int64_t max_staleness)
{
    begin(max_staleness);
    freshness_listed(&freshness, START);
    freshness_watching(&freshness, START);
}

static const char *state_after(int64_t duration)
{
    return cache_state_name(freshness_state(&freshness, START + duration));
}

TEST(a_cache_is_live_only_once_it_has_listed_and_is_watching)
{
    begin(STALENESS);
    EXPECT_TEXT(state_after(0), "syncing");
    freshness_listed(&freshness, START);
    EXPECT_TEXT(state_after(0), "syncing");
    EXPECT(!freshness_report(&freshness, START).attempted);
    freshness_watching(&freshness, START);
    EXPECT_TEXT(state_after(0), "live");
    EXPECT_TEXT(freshness_report(&freshness, START).cause, "");
}

TEST(contact_runs_out_by_itself_to_the_microsecond)
{
    begin_live(STALENESS);
    EXPECT_TEXT(state_after(STALENESS), "live");
    EXPECT_TEXT(state_after(STALENESS + 1), "stale");
    EXPECT_MENTION(freshness_report(&freshness, START + STALENESS + 1).cause, "--max-staleness");
    freshness_contact(&freshness, START + SECOND);
    EXPECT_TEXT(state_after(SECOND + STALENESS), "live");
    EXPECT_TEXT(state_after(SECOND + STALENESS + 1), "stale");
}

TEST(no_contact_stands_in_for_a_list_past_five_minutes)
{
    begin_live(2 * MINUTE);
    freshness_contact(&freshness, START + 5 * MINUTE);
    EXPECT_TEXT(state_after(5 * MINUTE), "live");
    EXPECT_TEXT(state_after(5 * MINUTE + 1), "stale");
    EXPECT_MENTION(freshness_report(&freshness, START + 5 * MINUTE + 1).cause, "5 minutes");
    freshness_listed(&freshness, START + MINUTE);
    EXPECT_TEXT(state_after(6 * MINUTE), "live");
    EXPECT_TEXT(state_after(6 * MINUTE + 1), "stale");
}

TEST(a_long_max_staleness_raises_the_consistency_bound_to_twice_itself)
{
    begin_live(HOUR);
    freshness_contact(&freshness, START + 2 * HOUR);
    EXPECT_TEXT(state_after(2 * HOUR), "live");
    EXPECT_TEXT(state_after(2 * HOUR + 1), "stale");
}

TEST(a_list_is_dated_from_its_first_request_and_never_sets_contact_back)
{
    begin_live(STALENESS);
    freshness_contact(&freshness, START + 9 * SECOND);
    freshness_listed(&freshness, START + 5 * SECOND);
    struct freshness_report report = freshness_report(&freshness, START + 10 * SECOND);
    EXPECT_EQUAL(report.contact_age, SECOND);
    EXPECT_EQUAL(report.list_age, 5 * SECOND);
    EXPECT_EQUAL(freshness_report(&freshness, START).contact_age, 0);
}

TEST(a_break_interrupts_until_the_bound_and_a_list_alone_does_not_mend_it)
{
    begin_live(STALENESS);
    freshness_broken(&freshness, "403", START);
    EXPECT_TEXT(state_after(STALENESS), "interrupted");
    EXPECT_TEXT(state_after(STALENESS + 1), "stale");
    EXPECT_TEXT(freshness_report(&freshness, START + MINUTE).cause, "403");
    freshness_listed(&freshness, START + MINUTE);
    EXPECT_TEXT(state_after(MINUTE), "interrupted");
    freshness_watching(&freshness, START + MINUTE);
    EXPECT_TEXT(state_after(MINUTE), "live");
}

TEST(each_change_is_announced_once_and_so_is_a_first_sync_that_fails)
{
    begin(STALENESS);
    freshness_announce(&freshness, START);
    EXPECT_TEXT(heard(), "");
    freshness_broken(&freshness, "refused", START);
    freshness_broken(&freshness, "refused again", START);
    EXPECT_TEXT(heard(), "syncing");
    EXPECT_TEXT(last_message(), "refused");
    freshness_listed(&freshness, START);
    for (int i = 0; i < 2; i++)
        freshness_watching(&freshness, START);
    for (int i = 0; i < 2; i++)
        freshness_announce(&freshness, START + MINUTE);
    EXPECT_TEXT(heard(), "live stale");
}

static void break_short_of_memory(void)
{
    begin_live(STALENESS);
    faults_begin();
    freshness_broken(&freshness, "403", START);
    EXPECT_TEXT(freshness_report(&freshness, START).cause, faults_end() ? "out of memory" : "403");
    EXPECT_TEXT(state_after(0), "interrupted");
    freshness_destroy(&freshness);
}

TEST(a_break_is_recorded_even_with_no_memory_for_its_cause)
{
    fail_each_allocation("freshness", HEAP_OWN, break_short_of_memory);
}
