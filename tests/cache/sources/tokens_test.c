#include "cache/sources/sources.h"
#include "support/events.h"
#include "support/heap.h"
#include "support/rig.h"
#include "support/sample.h"
#include "support/scratch.h"
#include "support/suite.h"

static const char *answers(void)
{
    return text_of("%s %s", rig_reason("east", "oldone"), rig_reason("east", "newone"));
}

static void follow(const char *path)
{
    rig_start();
    EXPECT(source_add_tokens(&fleet, "east", path, &(struct problem){0}));
    EXPECT_TEXT(answers(), "ok not-found");
    rig_settle();
    heard();
}

TEST(a_change_applies_once_two_checks_agree)
{
    follow(scratch_write("tokens", SAMPLE_JSON(.id = "oldone")));
    scratch_write("tokens", "kind: HalfWritten");
    rig_pass(1);
    scratch_write("tokens", SAMPLE_JSON(.id = "newone"));
    rig_pass(1);
    EXPECT_TEXT(answers(), "ok not-found");
    rig_pass(1);
    EXPECT_TEXT(answers(), "not-found ok");
    EXPECT_TEXT(heard(), "reloaded");
    rig_stop();
}

TEST(an_unchanged_file_stays_live_past_both_bounds)
{
    follow(scratch_write("tokens", SAMPLE_JSON(.id = "oldone")));
    rig_pass(310);
    EXPECT_TEXT(answers(), "ok not-found");
    EXPECT_TEXT(heard(), "");
    rig_stop();
}

TEST(an_unreadable_file_is_interrupted_then_stale_until_it_is_mended)
{
    follow(scratch_write("tokens", SAMPLE_JSON(.id = "oldone")));
    scratch_write("tokens", "");
    rig_pass(2);
    EXPECT_TEXT(answers(), "ok cache-interrupted");
    rig_pass(31);
    EXPECT_TEXT(answers(), "cache-stale cache-stale");
    scratch_write("tokens", SAMPLE_JSON(.id = "newone"));
    rig_pass(2);
    EXPECT_TEXT(answers(), "not-found ok");
    EXPECT_TEXT(heard(), "reload-failed interrupted:east stale:east live:east reloaded");
    rig_stop();
}

TEST(a_file_that_never_settles_goes_stale)
{
    follow(scratch_write("tokens", SAMPLE_JSON(.id = "oldone")));
    for (size_t i = 1; i <= 32; i++) {
        scratch_write("tokens", repeated("#", i));
        rig_pass(1);
    }
    EXPECT_TEXT(answers(), "cache-stale cache-stale");
    rig_stop();
}

TEST(an_id_given_in_two_files_refuses_both)
{
    scratch_write("a.json", SAMPLE_JSON(.id = "oldone"));
    follow(scratch_path(""));
    scratch_write("b.json", SAMPLE_JSON(.id = "oldone"));
    rig_pass(2);
    EXPECT_TEXT(answers(), "internal not-found");
    EXPECT_TEXT(heard(), "bad-object:east reloaded");
    rig_stop();
}

TEST(a_bad_file_at_start_leaves_no_cluster)
{
    struct problem problem;
    rig_start();
    EXPECT(!source_add_tokens(&fleet, "east", scratch_write("tokens", "a: ["), &problem));
    EXPECT_MENTION(problem.text, "tokens:2: invalid YAML");
    EXPECT_TEXT(rig_reason("east", SAMPLE_ID), "no cluster");
    rig_stop();
}

static void reload_short_of_memory(void)
{
    follow(scratch_link("tokens", "old"));
    scratch_link("tokens", "new");
    faults_begin();
    rig_pass(2);
    bool failed = faults_end();
    EXPECT_TEXT(answers(),
                strstr(heard(), "reload-failed") && failed ? "ok cache-interrupted" : "not-found ok");
    rig_pass(3);
    EXPECT_TEXT(answers(), "not-found ok");
    EXPECT_TEXT(rig_reason("east", "double"), "internal");
    rig_stop();
}

TEST(short_of_memory_a_reload_is_whole_or_the_cluster_fails_and_recovers)
{
    const char *twice = SAMPLE_JSON(.id = "double");
    scratch_write("old", SAMPLE_JSON(.id = "oldone"));
    scratch_folder("new");
    scratch_write("new/a.yaml", text_of("---\n%s\n", SAMPLE_JSON(.id = "newone", .groups = SAMPLE_GROUP)));
    scratch_write("new/b.json", text_of("%s\n%s", twice, twice));
    fail_each_allocation("reload of manifests", HEAP_OWN | HEAP_OPENSSL, reload_short_of_memory);
}
