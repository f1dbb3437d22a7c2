#include "cache/store/registry.h"

#include "support/events.h"
#include "support/heap.h"
#include "support/suite.h"

static struct registry registry;
static struct problem problem;
static unsigned stops;

/* A source: its claim, and the cluster that the registry lent it. */
struct claim {
    struct name_claim claim;
    struct cluster *cluster;
};

static void count_stop(void *context)
{
    struct claim *claim = context;
    EXPECT(claim->cluster);
    claim->cluster = NULL;
    stops++;
}

static void begin(void)
{
    registry_init(&registry, MINUTE, &note_taker);
    stops = 0;
}

static struct claim claim_of(enum source_kind kind)
{
    return (struct claim){.claim = {.kind = kind, .flag = "--test", .on_evicted = count_stop}};
}

static bool claim_name(struct claim *claim, const char *name)
{
    claim->claim.context = claim;
    struct cluster *cluster = registry_claim(&registry, &claim->claim, name, &problem);
    if (cluster)
        claim->cluster = cluster;
    return cluster != NULL;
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
        bool outranks = second.claim.kind > first.claim.kind;
        begin();
        EXPECT(claim_name(&first, "east"));
        EXPECT(claim_name(&second, "east") == outranks);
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
        EXPECT(claim_name(&first, "east"));
        registry_withdraw(&registry, &first.claim, "east");
        EXPECT(!serving("east") && !first.cluster);
        EXPECT(claim_name(&second, "east") == (second.claim.kind >= first.claim.kind));
        registry_withdraw(&registry, &first.claim, "east");
        EXPECT(serving("east") == second.cluster);
        registry_destroy(&registry);
    }
}

TEST(claiming_again_starts_afresh_while_a_review_still_holds_the_old_cluster)
{
    struct claim claim = claim_of(SOURCE_FLAG);
    begin();
    EXPECT(claim_name(&claim, "east"));
    struct cluster *old = registry_find(&registry, "east");
    EXPECT(claim_name(&claim, "east"));
    EXPECT(serving("east") != old && old->holders == 1);
    cluster_release(old);
}

TEST(the_list_is_sorted_and_leaves_out_names_that_are_only_reserved)
{
    const char *names[] = {"west", "gone", "East", "east"};
    struct claim claims[COUNT_OF(names)];
    begin();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        claims[i] = claim_of(SOURCE_FOLDER);
        EXPECT(claim_name(&claims[i], names[i]));
    }
    registry_withdraw(&registry, &claims[1].claim, names[1]);
    struct cluster_list list;
    EXPECT(registry_list(&registry, &list) && list.count == 3);
    EXPECT_TEXT(text_of("%s %s %s", list.items[0]->name, list.items[1]->name, list.items[2]->name),
                "East east west");
    cluster_list_free(&list);
}

static void claim_short_of_memory(void)
{
    struct claim claim = claim_of(SOURCE_FLAG);
    begin();
    faults_begin();
    bool claimed = claim_name(&claim, "east");
    EXPECT(claimed == !faults_end() && serving("east") == claim.cluster && claimed == !!claim.cluster);
    registry_destroy(&registry);
}

TEST(short_of_memory_a_claim_is_whole_or_not_at_all)
{
    fail_each_allocation("registry", HEAP_OWN, claim_short_of_memory);
}
