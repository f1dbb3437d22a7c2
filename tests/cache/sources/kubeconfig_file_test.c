#include "cache/sources/sources.h"
#include "support/apiserver.h"
#include "support/events.h"
#include "support/heap.h"
#include "support/rig.h"
#include "support/sample.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <unistd.h>

static void begin(void)
{
    apiserver = (struct apiserver){.pages = {page_of(SAMPLE_JSON(0), "")}};
    rig_start();
}

static void follow(const char *path)
{
    begin();
    EXPECT(source_add_kubeconfig(&fleet, "east", path, &(struct problem){0}));
    rig_settle();
    EXPECT_TEXT(rig_reason("east", SAMPLE_ID), "ok");
    heard();
}

TEST(new_credentials_keep_the_cluster_live_and_a_bad_file_keeps_the_old_ones)
{
    follow(scratch_write("config", kubeconfig_for(apiserver_url(), "first")));
    scratch_write("config", kubeconfig_for(apiserver_url(), "second"));
    rig_pass(3);
    EXPECT_MENTION(apiserver.last_request, "Bearer second");
    scratch_write("config", "{");
    rig_pass(3);
    EXPECT_TEXT(rig_reason("east", SAMPLE_ID), "ok");
    EXPECT_TEXT(heard(), "reloaded reload-failed");
    rig_stop();
}

TEST(a_folders_files_come_and_go_and_a_bad_one_fails_alone)
{
    const char *east = scratch_write("east.kubeconfig", kubeconfig_for(apiserver_url(), "reader"));
    scratch_write("west.yaml", "{");
    scratch_write("not a name.yaml", "{");
    begin();
    EXPECT(source_add_kubeconfig_folder(&fleet, scratch_path(""), &(struct problem){0}));
    EXPECT_TEXT(rig_reason("east", SAMPLE_ID), "cache-syncing");
    rig_settle();
    EXPECT_TEXT(rig_reason("east", SAMPLE_ID), "ok");
    EXPECT_TEXT(rig_reason("west", SAMPLE_ID), "cache-syncing");
    EXPECT(fleet_ready(&fleet) && unlink(east) == 0);
    rig_pass(2);
    EXPECT_TEXT(rig_reason("east", SAMPLE_ID), "no cluster");
    rig_stop();
}

static void move_short_of_memory(void)
{
    follow(scratch_link("config", "old"));
    scratch_link("config", "new");
    faults_begin();
    rig_pass(2);
    bool failed = faults_end() && strstr(heard(), "reload-failed");
    EXPECT(failed || is_failure(rig_reason("east", SAMPLE_ID)));
    rig_pass(3);
    EXPECT_TEXT(rig_reason("east", SAMPLE_ID), "cache-syncing");
    rig_stop();
}

TEST(short_of_memory_a_cluster_that_moved_still_loses_its_tokens)
{
    scratch_write("old", kubeconfig_for(apiserver_url(), "reader"));
    scratch_write("token", "reader");
    scratch_write("new",
                  text_of("current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
                          "clusters: [{name: k, cluster: {server: '%s', tls-server-name: localhost}}]\n"
                          "users: [{name: u, user: {tokenFile: token}}]",
                          dead_url()));
    fail_each_allocation("reload of a kubeconfig", HEAP_OWN | HEAP_CURL, move_short_of_memory);
}

static void add_file_short_of_memory(void)
{
    begin();
    EXPECT(source_add_kubeconfig_folder(&fleet, scratch_link("folder", "empty"), &(struct problem){0}));
    scratch_link("folder", "full");
    faults_begin();
    rig_pass(2);
    faults_end();
    EXPECT(strcmp(rig_reason("east", SAMPLE_ID), "not-found") != 0);
    rig_pass(4);
    EXPECT_TEXT(rig_reason("east", SAMPLE_ID), "ok");
    rig_stop();
}

TEST(short_of_memory_a_new_file_in_a_folder_is_taken_up_later)
{
    scratch_folder("empty");
    scratch_folder("full");
    scratch_write("full/east", kubeconfig_for(apiserver_url(), "reader"));
    fail_each_allocation("reload of a folder", HEAP_OWN, add_file_short_of_memory);
}
