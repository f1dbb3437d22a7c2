#include "server/setting.h"

#include "auth/policy.h"
#include "server/policy_setting.h"
#include "support/events.h"
#include "support/heap.h"
#include "support/rig.h"
#include "support/scratch.h"
#include "support/suite.h"

static struct setting setting;

static bool freezes(const struct version *version, const char *cluster)
{
    return policy_judge(policy_of(version), cluster, &(struct secret){0}, (struct instant){0}) ==
           REASON_POLICY_FROZEN;
}

/* The one cluster that the policy in force freezes. */
static const char *frozen(void)
{
    struct version *version = setting_hold(&setting);
    bool east = freezes(version, "east");
    EXPECT(east != freezes(version, "west"));
    version_release(version);
    return east ? "east" : "west";
}

static void write_policies(void)
{
    scratch_write("old", "rules: [{clusters: [east], frozen: true}]");
    scratch_write("new", "rules: [{clusters: [a]}, {clusters: [b, west], frozen: true}]");
}

static void follow(void)
{
    rig_start();
    EXPECT(setting_follow(&setting, &policy_setting_type, scratch_link("policy", "old"), NULL,
                          &fleet.followers, &(struct problem){0}));
    rig_settle();
    heard();
}

static void finish(void)
{
    rig_stop();
    setting_destroy(&setting);
}

TEST(a_bad_change_leaves_the_last_good_value_and_a_held_one_outlives_its_replacement)
{
    write_policies();
    follow();
    struct version *held = setting_hold(&setting);
    scratch_link("policy", "absent");
    rig_pass(10);
    EXPECT_TEXT(frozen(), "east");
    scratch_link("policy", "new");
    rig_pass(2);
    EXPECT_TEXT(frozen(), "west");
    EXPECT_TEXT(heard(), "reload-failed reloaded");
    EXPECT(freezes(held, "east"));
    version_release(held);
    finish();
}

static void reload_short_of_memory(void)
{
    follow();
    scratch_link("policy", "new");
    faults_begin();
    rig_pass(2);
    EXPECT_TEXT(frozen(), faults_end() && strstr(heard(), "reload-failed") ? "east" : "west");
    rig_pass(3);
    EXPECT_TEXT(frozen(), "west");
    finish();
}

TEST(short_of_memory_the_old_policy_stays_until_the_new_one_is_whole)
{
    write_policies();
    fail_each_allocation("reload of a policy", HEAP_OWN, reload_short_of_memory);
}
