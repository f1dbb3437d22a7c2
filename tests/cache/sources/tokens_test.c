#include "cache/sources/sources.h"
#include "support/events.h"
#include "support/heap.h"
#include "support/rig.h"
#include "support/sample.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdio.h>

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

TEST(a_change_applies_once_it_has_been_still_and_no_miss_is_final_until_then)
{
    follow(scratch_write("tokens", SAMPLE_JSON(.id = "oldone")));
    scratch_write("tokens", "kind: HalfWritten");
    rig_pass(1);
    scratch_write("tokens", SAMPLE_JSON(.id = "newone"));
    rig_pass(1);
    EXPECT_TEXT(answers(), "ok cache-interrupted");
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
    const char *twin = scratch_write("b.json", SAMPLE_JSON(.id = "oldone"));
    rig_pass(2);
    EXPECT_TEXT(answers(), "internal not-found");
    EXPECT_TEXT(heard(), "bad-object:east reloaded");
    EXPECT(remove(twin) == 0);
    rig_pass(2);
    EXPECT_TEXT(answers(), "ok not-found");
    rig_stop();
}

static struct record *stored(const char *id)
{
    struct cluster *cluster = registry_find(&fleet.registry, "east");
    struct record *found = NULL;
    for (size_t i = 0; i < cluster->store.count; i++) {
        if (strcmp(token_id_format(cluster->store.entries[i].id).text, id) == 0)
            found = record_hold(cluster->store.entries[i].secret);
    }
    cluster_release(cluster);
    EXPECT(found);
    return found;
}

TEST(a_file_that_has_not_changed_is_not_parsed_again)
{
    scratch_write("a.json", SAMPLE_JSON(.id = "oldone"));
    follow(scratch_path(""));
    struct record *before = stored("oldone");
    scratch_write("b.json", SAMPLE_JSON(.id = "newone"));
    rig_pass(2);
    EXPECT_TEXT(answers(), "ok ok");
    struct record *after = stored("oldone");
    EXPECT(after == before);
    record_release(before);
    record_release(after);
    rig_stop();
}

TEST(a_folder_that_never_stops_gaining_files_never_goes_stale)
{
    const char *old = scratch_write("a.json", SAMPLE_JSON(.id = "oldone"));
    follow(scratch_path(""));
    for (int i = 0; i < 35; i++) {
        scratch_write(text_of("%d.json", i), SAMPLE_JSON(.id = text_of("%06d", i)));
        rig_pass(1);
    }
    EXPECT_TEXT(rig_reason("east", "000033"), "ok");
    EXPECT(remove(old) == 0);
    rig_pass(2);
    EXPECT_TEXT(answers(), "not-found not-found");
    rig_stop();
}

TEST(an_unreadable_file_keeps_its_tokens_and_holds_up_no_other_file)
{
    const char *old = scratch_write("a.json", SAMPLE_JSON(.id = "oldone"));
    scratch_write("b.json", SAMPLE_JSON(.id = "broken"));
    follow(scratch_path(""));
    scratch_write("b.json", "");
    rig_pass(2);
    EXPECT_TEXT(heard(), "reload-failed interrupted:east");
    EXPECT(rename(scratch_write(".draft", SAMPLE_JSON(.id = "newone")), old) == 0);
    rig_pass(2);
    EXPECT_TEXT(answers(), "cache-interrupted ok");
    EXPECT_TEXT(rig_reason("east", "broken"), "ok");
    rig_pass(30);
    EXPECT_TEXT(heard(), "stale:east");
    EXPECT(remove(scratch_path("b.json")) == 0);
    rig_pass(2);
    EXPECT_TEXT(answers(), "not-found ok");
    EXPECT_TEXT(rig_reason("east", "broken"), "not-found");
    rig_stop();
}

TEST(a_folder_that_goes_missing_keeps_its_tokens_and_recovers)
{
    scratch_folder("real");
    scratch_write("real/a.json", SAMPLE_JSON(.id = "oldone"));
    follow(scratch_link("tokens", "real"));
    scratch_link("tokens", "absent");
    rig_pass(4);
    EXPECT_TEXT(answers(), "ok cache-interrupted");
    scratch_link("tokens", "real");
    rig_pass(2);
    EXPECT_TEXT(answers(), "ok not-found");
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
    if (!strstr(heard(), "reload-failed") || !failed)
        EXPECT_TEXT(answers(), "not-found ok");
    else if (strcmp(rig_reason("east", "newone"), "ok") == 0)
        EXPECT_TEXT(answers(), "cache-interrupted ok");
    else
        EXPECT_TEXT(answers(), "ok cache-interrupted");
    rig_pass(3);
    EXPECT_TEXT(answers(), "not-found ok");
    EXPECT_TEXT(rig_reason("east", "double"), "internal");
    rig_stop();
}

TEST(short_of_memory_each_file_is_whole_or_the_cluster_fails_and_recovers)
{
    const char *twice = SAMPLE_JSON(.id = "double");
    scratch_folder("old");
    scratch_write("old/a.yaml", SAMPLE_JSON(.id = "oldone"));
    scratch_folder("new");
    scratch_write("new/a.yaml", text_of("---\n%s\n", SAMPLE_JSON(.id = "newone", .groups = SAMPLE_GROUP)));
    scratch_write("new/b.json", text_of("%s\n%s", twice, twice));
    fail_each_allocation("reload of manifests", HEAP_OWN | HEAP_OPENSSL, reload_short_of_memory);
}
