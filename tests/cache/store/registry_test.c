#include "cache/store/registry.h"

#include "support/events.h"
#include "support/heap.h"
#include "support/suite.h"

static struct registry registry;
static struct problem problem;
static unsigned stops;

static void count_stop(struct claim *claim)
{
    EXPECT(claim->cluster);
    stops++;
}

static void begin(void)
{
    registry_init(&registry, MINUTE, &note_taker);
    stops = 0;
}

static struct claim claim_of(enum rank rank)
{
    return (struct claim){.rank = rank, .source = "--test", .stop = count_stop};
}

static const struct cluster *serving(const char *name)
{
    struct cluster *cluster = registry_find(&registry, name);
    const struct cluster *found = cluster;
    cluster_release(cluster);
    return found;
}

TEST(only_a_higher_rank_takes_a_name_that_is_held)
{
    for (unsigned pair = 0; pair < 9; pair++) {
        struct claim first = claim_of(pair / 3);
        struct claim second = claim_of(pair % 3);
        bool outranks = second.rank > first.rank;
        begin();
        EXPECT(registry_claim(&registry, &first, "east", &problem));
        EXPECT(registry_claim(&registry, &second, "east", &problem) == outranks);
        EXPECT(serving("east") == (outranks ? second : first).cluster &&
               !(outranks ? first : second).cluster);
        EXPECT_EQUAL(stops, outranks);
        EXPECT_TEXT(heard(), outranks ? "added:east removed:east added:east" : "added:east");
        registry_destroy(&registry);
    }
}

TEST(a_name_once_held_never_falls_to_a_lower_rank)
{
    for (unsigned pair = 0; pair < 9; pair++) {
        struct claim first = claim_of(pair / 3);
        struct claim second = claim_of(pair % 3);
        begin();
        EXPECT(registry_claim(&registry, &first, "east", &problem));
        registry_withdraw(&registry, &first);
        EXPECT(!serving("east") && !first.cluster);
        EXPECT(registry_claim(&registry, &second, "east", &problem) == (second.rank >= first.rank));
        registry_withdraw(&registry, &first);
        EXPECT(serving("east") == second.cluster);
        registry_destroy(&registry);
    }
}

TEST(claiming_again_starts_afresh_while_a_review_still_holds_the_old_cluster)
{
    struct claim claim = claim_of(RANK_FLAG);
    begin();
    EXPECT(registry_claim(&registry, &claim, "east", &problem));
    struct cluster *old = registry_find(&registry, "east");
    EXPECT(registry_claim(&registry, &claim, "east", &problem));
    EXPECT(serving("east") != old && old->holders == 1);
    cluster_release(old);
}

TEST(the_list_is_sorted_and_leaves_out_names_that_are_only_reserved)
{
    const char *names[] = {"west", "gone", "East", "east"};
    struct claim claims[COUNT_OF(names)];
    begin();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        claims[i] = claim_of(RANK_FOLDER);
        EXPECT(registry_claim(&registry, &claims[i], names[i], &problem));
    }
    registry_withdraw(&registry, &claims[1]);
    struct cluster_list list;
    EXPECT(registry_list(&registry, &list) && list.count == 3);
    EXPECT_TEXT(text_of("%s %s %s", list.items[0]->name, list.items[1]->name, list.items[2]->name),
                "East east west");
    cluster_list_free(&list);
}

static void claim_short_of_memory(void)
{
    struct claim claim = claim_of(RANK_FLAG);
    begin();
    faults_begin();
    bool claimed = registry_claim(&registry, &claim, "east", &problem);
    EXPECT(claimed == !faults_end() && serving("east") == claim.cluster && claimed == !!claim.cluster);
    registry_destroy(&registry);
}

TEST(short_of_memory_a_claim_is_whole_or_not_at_all)
{
    fail_each_allocation("registry", HEAP_OWN, claim_short_of_memory);
}
