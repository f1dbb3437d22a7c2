#include "cache/store/twins.h"

#include "support/events.h"
#include "support/sample.h"
#include "support/suite.h"

#include <stdio.h>

enum {
    CLUSTERS = 30,
    IDS = 600
};

static struct registry registry;
static struct twin_search search;
static struct cluster *clusters[CLUSTERS];

static void make_fleet(void)
{
    static const struct name_claim claim = {.kind = SOURCE_FLAG, .flag = "--test"};
    registry_init(&registry, MINUTE, &note_taker);
    search = (struct twin_search){0};
    for (unsigned i = 0; i < CLUSTERS; i++) {
        clusters[i] = registry_claim(&registry, &claim, text_of("c%u", i), &(struct problem){0});
        EXPECT(clusters[i]);
    }
}

static void put_numbered(struct cluster *cluster, unsigned number)
{
    char id[16];
    (void)snprintf(id, sizeof id, "%06u", number);
    struct record *record = SAMPLE_RECORD(.id = id);
    EXPECT(cluster_put(cluster, record, &(struct problem){0}));
    record_release(record);
}

/* The cluster keeps only a copy of another's first token, if that has one. */
static void relist_with_token_of(struct cluster *cluster, struct cluster *other)
{
    struct store store = {0};
    struct record *record;
    if (cluster_page(other, 0, &record, 1) == 1) {
        EXPECT(store_put(&store, record, &(struct problem){0}));
        record_release(record);
    }
    cluster_replace(cluster, &store);
}

/* Checks the candidates against a comparison with every cluster, and returns their number. */
static size_t check_candidates(struct cluster *cluster)
{
    struct cluster_list candidates;
    EXPECT(twin_search_candidates(&search, &registry, cluster, &candidates));
    struct record *page[IDS];
    size_t count = cluster_page(cluster, 0, page, IDS);
    const struct cluster *twins[IDS] = {0};
    for (size_t other = 0; other < CLUSTERS; other++) {
        bool is_candidate = false;
        for (size_t i = 0; i < candidates.count; i++)
            is_candidate |= candidates.items[i] == clusters[other];
        if (clusters[other] == cluster)
            EXPECT(!is_candidate);
        else if (!is_candidate)
            cluster_mark_twins(clusters[other], page, count, twins);
    }
    for (size_t i = 0; i < count; i++) {
        EXPECT(!twins[i]);
        record_release(page[i]);
    }
    count = candidates.count;
    cluster_list_free(&candidates);
    return count;
}

TEST(no_cluster_with_a_twin_is_left_out_while_the_fleet_changes)
{
    make_fleet();
    size_t left_out = 0;
    for (unsigned step = 0; step < 3000; step++) {
        struct cluster *changed = clusters[random_below(CLUSTERS)];
        unsigned change = random_below(20);
        if (change < 5)
            put_numbered(changed, random_below(IDS));
        else if (change == 5)
            relist_with_token_of(changed, clusters[random_below(CLUSTERS)]);
        left_out += CLUSTERS - 1 - check_candidates(clusters[random_below(CLUSTERS)]);
    }
    EXPECT(left_out > 10000);
    registry_destroy(&registry);
}

TEST(after_a_survey_only_the_clusters_with_twins_are_compared)
{
    make_fleet();
    /* The twin is beyond the first batch that a survey reads. */
    for (unsigned number = 0; number < IDS; number++)
        put_numbered(clusters[0], number);
    put_numbered(clusters[1], IDS - 1);
    put_numbered(clusters[2], IDS);
    EXPECT_EQUAL(check_candidates(clusters[2]), CLUSTERS - 1);
    for (size_t i = 0; i < CLUSTERS; i++)
        check_candidates(clusters[i]);
    EXPECT_EQUAL(check_candidates(clusters[0]), 1);
    EXPECT_EQUAL(check_candidates(clusters[2]), 0);
    registry_destroy(&registry);
}
