/* The real list and watch, through libcurl, against a scripted server. */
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

static void add_cluster(void)
{
    static const char *path;
    if (!path)
        path = scratch_write("config", kubeconfig_for(apiserver_url(), "reader"));
    apiserver = (struct apiserver){
        .pages = {page_of(text_of("%s,%s", SAMPLE_JSON(.id = "steady"), SAMPLE_JSON(.id = "revoke")), "a b"),
                  page_of(SAMPLE_JSON(.id = "remove"), "")}};
    rig_start();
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
