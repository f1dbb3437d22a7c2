#include "cache/store/cluster.h"

#include "cache/clock.h"
#include "support/clock.h"
#include "support/events.h"
#include "support/rig.h"
#include "support/sample.h"
#include "support/suite.h"

static struct cluster *create(void)
{
    clock_advance(0);
    return cluster_create("east", "--test", RIG_STALENESS, &note_taker);
}

static void put(struct cluster *cluster, struct record *secret)
{
    EXPECT(cluster_put(cluster, secret, &(struct problem){0}));
    record_release(secret);
}

static void go_live(struct cluster *cluster)
{
    freshness_listed(&cluster->freshness, clock_monotonic());
    freshness_watching(&cluster->freshness, clock_monotonic());
}

static const char *three_reasons(struct cluster *cluster)
{
    return text_of("%s %s %s", reason_in(cluster, "usable"), reason_in(cluster, "lapsed"),
                   reason_in(cluster, "absent"));
}

TEST(only_a_live_cache_skips_and_only_a_recent_one_grants)
{
    struct cluster *cluster = create();
    put(cluster, SAMPLE_RECORD(.id = "usable"));
    put(cluster, SAMPLE_RECORD(.id = "lapsed", .expiration = SAMPLE_CREATED));
    EXPECT_TEXT(three_reasons(cluster), "cache-syncing cache-syncing cache-syncing");
    go_live(cluster);
    clock_advance(RIG_STALENESS);
    EXPECT_TEXT(three_reasons(cluster), "ok expired not-found");
    freshness_broken(&cluster->freshness, "gone", clock_monotonic());
    EXPECT_TEXT(three_reasons(cluster), "ok cache-interrupted cache-interrupted");
    clock_advance(1);
    EXPECT_TEXT(three_reasons(cluster), "cache-stale cache-stale cache-stale");
    cluster_release(cluster);
}

TEST(a_lost_update_leaves_neither_the_old_version_nor_a_skip)
{
    struct cluster *cluster = create();
    put(cluster, SAMPLE_RECORD(0));
    go_live(cluster);
    cluster_lose(cluster, id_of(SAMPLE_ID), &(struct problem){.text = "no room"});
    EXPECT_TEXT(reason_in(cluster, SAMPLE_ID), "cache-interrupted");
    cluster_release(cluster);
}

static bool was_deleted(struct cluster *cluster, const char *id)
{
    return history_of_token(&cluster->history, id_of(id), clock_wall()).deleted.micros != 0;
}

TEST(deletions_are_remembered_whether_a_watch_or_a_relist_shows_them)
{
    struct cluster *cluster = create();
    const char *ids[] = {"aaaaaa", "bbbbbb", "cccccc", "dddddd"};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        put(cluster, SAMPLE_RECORD(.id = ids[i]));
    cluster_delete(cluster, id_of("aaaaaa"));
    cluster_delete(cluster, id_of("absent"));
    struct store relisted = {0};
    struct record *kept = SAMPLE_RECORD(.id = "cccccc");
    EXPECT(store_put(&relisted, kept, &(struct problem){0}));
    record_release(kept);
    cluster_replace(cluster, &relisted);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        EXPECT(was_deleted(cluster, ids[i]) == (i != 2));
    EXPECT(!was_deleted(cluster, "absent") && cluster_count(cluster).all == 1);
    cluster_release(cluster);
}

TEST(twins_are_the_tokens_with_the_same_id_and_secret_in_another_cluster)
{
    struct cluster *ours = create();
    struct cluster *theirs = create();
    bool is_twin[200] = {0};
    size_t count = 0;
    for (unsigned i = 0; i < COUNT_OF(is_twin); i++) {
        const char *id = text_of("%06u", i);
        unsigned in_theirs = random_below(3);
        if (in_theirs > 0)
            put(theirs, SAMPLE_RECORD(.id = id, .secret = in_theirs == 1 ? NULL : "aaaaaaaaaaaaaaaa"));
        if (random_below(2)) {
            put(ours, SAMPLE_RECORD(.id = id));
            is_twin[count++] = in_theirs == 1;
        }
    }
    struct record *page[COUNT_OF(is_twin)];
    const struct cluster *twins[COUNT_OF(is_twin)] = {0};
    EXPECT_EQUAL(cluster_page(ours, 0, page, count - 5), count - 5);
    cluster_mark_twins(theirs, page, count - 5, twins);
    for (size_t i = 0; i < count - 5; i++) {
        EXPECT(twins[i] == (is_twin[i] ? theirs : NULL));
        record_release(page[i]);
    }
    cluster_release(ours);
    cluster_release(theirs);
}

TEST(a_name_is_1_to_320_safe_characters)
{
    EXPECT(cluster_name_valid(SPAN("0a_B.c:d@e-")) && cluster_name_valid(span_of(repeated("a", 320))));
    const struct span bad[] = {SPAN(""),
                               SPAN("-a"),
                               SPAN(".."),
                               SPAN("a/b"),
                               SPAN("a\"b"),
                               SPAN("a\0"),
                               span_of(repeated("a", 321))};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!cluster_name_valid(bad[i]), "%s", bad[i].data);
}
