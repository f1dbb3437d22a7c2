/* The real list and watch, through libcurl, against a scripted server. */
#include "cache/clock.h"
#include "cache/sources/sources.h"
#include "support/apiserver.h"
#include "support/events.h"
#include "support/heap.h"
#include "support/rig.h"
#include "support/sample.h"
#include "support/scratch.h"
#include "support/suite.h"

#define ALL_HEAPS (HEAP_OWN | HEAP_OPENSSL | HEAP_CURL)

/* The answers for the four tokens, before and after the changes. */
#define BEFORE "ok ok ok not-found"
#define AFTER "ok no-auth-usage not-found ok"
static const char *const ids[] = {"steady", "revoke", "remove", "create"};

static const char *answers(void)
{
    return text_of("%s %s %s %s", rig_reason("east", ids[0]), rig_reason("east", ids[1]),
                   rig_reason("east", ids[2]), rig_reason("east", ids[3]));
}

static int64_t max_staleness = RIG_STALENESS;

static void add_cluster(void)
{
    static const char *path;
    if (!path)
        path = scratch_write("config", kubeconfig_for(apiserver_url(), "reader"));
    apiserver = (struct apiserver){
        .pages = {page_of(text_of("%s,%s", SAMPLE_JSON(.id = "steady"), SAMPLE_JSON(.id = "revoke")), "a b"),
                  page_of(SAMPLE_JSON(.id = "remove"), "")}};
    rig_start();
    fleet.registry.max_staleness = max_staleness;
    EXPECT(source_add_kubeconfig(&fleet, "east", path, &(struct problem){0}));
}

static void go_live(void)
{
    add_cluster();
    rig_settle();
    EXPECT_TEXT(answers(), BEFORE);
    heard();
}

/* Changes what a list gives, and returns the same changes as events. */
static const char *change_tokens(void)
{
    const char *revoked = SAMPLE_JSON(.id = "revoke", .usage = "false");
    const char *created = SAMPLE_JSON(.id = "create", .groups = SAMPLE_GROUP, .version = "8");
    apiserver.pages[0] = page_of(text_of("%s,%s", SAMPLE_JSON(.id = "steady"), revoked), "a b");
    apiserver.pages[1] = page_of(created, "");
    return text_of("%s%s%s", event_of("MODIFIED", revoked), event_of("DELETED", SAMPLE_JSON(.id = "remove")),
                   event_of("ADDED", created));
}

TEST(a_watch_starts_from_the_lists_version_and_is_renewed_from_the_last_events)
{
    go_live();
    EXPECT_MENTION(apiserver.last_request, "resourceVersion=5 ");
    EXPECT_MENTION(apiserver.last_request, "Authorization: Bearer reader\r\n");
    apiserver_send(change_tokens());
    rig_pass(2);
    apiserver_end_watch();
    rig_settle();
    EXPECT_TEXT(answers(), AFTER);
    EXPECT_MENTION(apiserver.last_request, "resourceVersion=8 ");
    EXPECT(apiserver.lists == 1 && apiserver.watches == 2);
    EXPECT_TEXT(heard(), "");
    rig_stop();
}

TEST(a_cluster_that_refuses_is_interrupted_then_stale_then_listed_afresh)
{
    go_live();
    apiserver.refusal = 403;
    apiserver_hang_up();
    change_tokens();
    rig_pass(29);
    EXPECT_TEXT(answers(), "ok ok ok cache-interrupted");
    rig_pass(2);
    EXPECT_TEXT(answers(), "cache-stale cache-stale cache-stale cache-stale");
    EXPECT_MENTION(last_message(), "403 Forbidden");
    apiserver.refusal = 0;
    rig_pass(11);
    EXPECT_TEXT(answers(), AFTER);
    EXPECT_TEXT(heard(), "interrupted:east stale:east live:east");
    rig_stop();
}

TEST(a_silent_watch_is_replaced_before_the_bound)
{
    go_live();
    change_tokens();
    for (int seconds = 0; seconds < 29 && strcmp(answers(), AFTER) != 0; seconds++)
        rig_pass(1);
    EXPECT_TEXT(answers(), AFTER);
    EXPECT(!strstr(heard(), "stale"));
    rig_stop();
}

TEST(watches_that_end_cleanly_do_not_put_off_the_relist)
{
    go_live();
    change_tokens();
    for (int seconds = 0; seconds < 240; seconds += 12) {
        rig_pass(6);
        apiserver_send(event_of("BOOKMARK", SAMPLE_JSON(0)));
        rig_settle();
        apiserver_end_watch();
        rig_pass(6);
        apiserver_send(event_of("BOOKMARK", SAMPLE_JSON(0)));
        apiserver_end_watch();
        rig_settle();
    }
    EXPECT_TEXT(answers(), AFTER);
    EXPECT_EQUAL(apiserver.lists, 2);
    EXPECT_TEXT(heard(), "");
    rig_stop();
}

static struct freshness_report east_report(void)
{
    struct cluster *cluster = registry_find(&fleet.registry, "east");
    struct freshness_report report = freshness_report(&cluster->freshness, clock_monotonic());
    cluster_release(cluster);
    return report;
}

/* Time passes, and the server ends each watch when it was asked to. */
static void pass_ending_watches(int64_t duration)
{
    int64_t end = clock_monotonic() + duration;
    while (clock_monotonic() < end) {
        rig_pass(1);
        if (!apiserver.watching || clock_monotonic() < apiserver.watch_due)
            continue;
        apiserver_end_watch();
        rig_settle();
    }
}

static void sync_with_a_page_that_takes(unsigned seconds)
{
    add_cluster();
    apiserver.stalled = true;
    rig_pass(seconds);
    EXPECT_EQUAL(east_report().state, CACHE_SYNCING);
    apiserver.stalled = false;
    rig_settle();
    pass_ending_watches(2 * SECOND);
    EXPECT_TEXT(answers(), BEFORE);
    EXPECT_EQUAL(apiserver.lists, 1);
    rig_stop();
}

TEST(a_page_may_take_17_seconds_or_as_long_as_an_api_server_allows)
{
    sync_with_a_page_that_takes(17);
    sync_with_a_page_that_takes(59);
}

TEST(a_page_may_take_longer_under_a_longer_max_staleness)
{
    max_staleness = 2 * MINUTE;
    sync_with_a_page_that_takes(100);
}

TEST(watches_and_relists_are_rarer_under_a_longer_max_staleness)
{
    max_staleness = 10 * MINUTE;
    go_live();
    pass_ending_watches(7 * MINUTE);
    EXPECT(apiserver.lists == 1 && apiserver.watches == 2 && apiserver.probes == 1);
    pass_ending_watches(10 * MINUTE);
    EXPECT_EQUAL(apiserver.lists, 2);
    EXPECT_TEXT(heard(), "");
    rig_stop();
}

TEST(while_lists_are_throttled_a_healthy_watch_keeps_a_cluster_live_up_to_the_consistency_bound)
{
    go_live();
    apiserver.list_refusal = 429;
    pass_ending_watches(290 * SECOND);
    apiserver_send(change_tokens());
    rig_settle();
    EXPECT_TEXT(answers(), AFTER);
    EXPECT_TEXT(heard(), "live:east");
    EXPECT_MENTION(east_report().cause, "throttles");
    pass_ending_watches(11 * SECOND);
    EXPECT_EQUAL(east_report().state, CACHE_STALE);
    EXPECT_MENTION(east_report().cause, "throttles");
    apiserver.list_refusal = 0;
    pass_ending_watches(16 * SECOND);
    EXPECT_TEXT(answers(), AFTER);
    EXPECT_TEXT(east_report().cause, "");
    rig_stop();
}

TEST(watches_that_end_cleanly_are_no_contact_while_the_probe_hangs)
{
    go_live();
    apiserver.stalled = true;
    pass_ending_watches(18 * SECOND);
    EXPECT_TEXT(answers(), "ok ok ok cache-interrupted");
    EXPECT_MENTION(east_report().cause, "etcd");
    pass_ending_watches(13 * SECOND);
    EXPECT_TEXT(answers(), "cache-stale cache-stale cache-stale cache-stale");
    rig_stop();
}

TEST(a_change_that_is_replayed_after_a_gap_is_no_contact)
{
    go_live();
    rig_pass(2);
    apiserver_send(event_of("ERROR", "{\"kind\":\"Status\",\"code\":429}"));
    apiserver_end_watch();
    apiserver.refusal = 429;
    rig_pass(10);
    apiserver.refusal = 0;
    apiserver.replay = change_tokens();
    rig_pass(11);
    EXPECT_TEXT(answers(), AFTER);
    EXPECT(east_report().contact_age > 22 * SECOND);
    EXPECT_EQUAL(apiserver.lists, 1);
    rig_stop();
}

TEST(a_watch_that_stays_open_after_a_429_event_is_not_live)
{
    go_live();
    apiserver_send(event_of("ERROR", "{\"kind\":\"Status\",\"code\":429}"));
    apiserver_send(change_tokens());
    rig_pass(1);
    EXPECT_TEXT(answers(), "ok ok ok cache-interrupted");
    EXPECT_MENTION(east_report().cause, "429");
    rig_stop();
}

/* Either every answer is right, or the cluster knows that it is not live, and then nothing is a skip. */
static void expect_right_or_failing(const char *right)
{
    if (strcmp(answers(), right) == 0)
        return;
    EXPECT_THAT(faults_struck() && is_failure(rig_reason("east", "absent")), "%s", answers());
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        EXPECT_THAT(is_failure(rig_reason("east", ids[i])) || strcmp(rig_reason("east", ids[i]), "ok") == 0,
                    "%s", answers());
}

static void expect_recovery(const char *right)
{
    faults_end();
    expect_right_or_failing(right);
    for (int seconds = 0; seconds < 25 && strcmp(answers(), right) != 0; seconds++)
        rig_pass(1);
    EXPECT_TEXT(answers(), right);
    rig_stop();
}

static void list_short_of_memory(void)
{
    add_cluster();
    faults_begin();
    rig_settle();
    expect_recovery(BEFORE);
}

TEST(short_of_memory_a_list_is_whole_or_the_cluster_fails_and_recovers)
{
    fail_each_allocation("list", ALL_HEAPS, list_short_of_memory);
}

static void watch_short_of_memory(void)
{
    go_live();
    apiserver_send(change_tokens());
    apiserver_end_watch();
    faults_begin();
    rig_settle();
    expect_recovery(AFTER);
}

TEST(short_of_memory_no_event_is_lost_in_silence)
{
    fail_each_allocation("watch", ALL_HEAPS, watch_short_of_memory);
}
