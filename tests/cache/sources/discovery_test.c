#include "cache/sources/sources.h"
#include "support/apiserver.h"
#include "support/certificate.h"
#include "support/events.h"
#include "support/heap.h"
#include "support/rig.h"
#include "support/sample.h"
#include "support/scratch.h"
#include "support/suite.h"

#include "cache/clock.h"

/* Its server refuses connections, so a tenant is tried, and stays syncing. */
static const char *tenant(const char *namespace, const char *name, const char *label, const char *uid)
{
    return text_of("{\"apiVersion\":\"v1\",\"kind\":\"Secret\",\"metadata\":{\"namespace\":\"%s\",\"name\":"
                   "\"%s\",\"uid\":\"%s\","
                   "\"resourceVersion\":\"6\",\"labels\":{\"cluster.x-k8s.io/"
                   "cluster-name\":\"%s\"}},\"data\":{\"value\":\"%s\"}}",
                   namespace, name, uid, label, base64_of(kubeconfig_for(dead_url(), "reader")));
}

static const char *east(const char *uid)
{
    return tenant("prod", "east-kubeconfig", "east", uid);
}

static void discover(const char *items)
{
    static const char *path;
    if (!path)
        path = scratch_write("config", kubeconfig_for(apiserver_url(), "reader"));
    apiserver = (struct apiserver){.pages = {page_of(items, "")}, .fetched = page_of(east("1"), "")};
    rig_start();
    struct discovery_options options = {preset_named("cluster-api"), path, .selector = "a in (b)"};
    EXPECT(source_add_discovery(&fleet, &options, &(struct problem){0}));
    EXPECT_EQUAL(fleet_discovery_report(&fleet).state, CACHE_SYNCING);
    rig_settle();
    EXPECT_EQUAL(fleet_discovery_report(&fleet).state, CACHE_LIVE);
}

static const char *send_event(const char *type, const char *object)
{
    heard();
    apiserver.fetched = page_of(object, "");
    apiserver_send(event_of(type, object));
    rig_settle();
    return heard();
}

TEST(only_the_kubeconfig_secret_of_a_tenant_makes_a_cluster)
{
    discover(text_of("%s,%s,%s,%s", east("1"), tenant("prod", "west-ca", "west", "2"),
                     tenant("prod", "west-user-kubeconfig", "west", "3"),
                     tenant("a:b", "c-kubeconfig", "c", "4")));
    EXPECT_MENTION(apiserver.last_request,
                   "labelSelector=cluster.x-k8s.io%2Fcluster-name%2Ca%20in%20%28b%29&");
    struct cluster_list list;
    EXPECT(registry_list(&fleet.registry, &list) && list.count == 1);
    EXPECT_TEXT(list.items[0]->name, "prod:east");
    cluster_list_free(&list);
    rig_stop();
}

TEST(a_tenant_starts_afresh_when_its_secret_is_replaced_and_goes_with_it)
{
    discover(east("1"));
    EXPECT_TEXT(send_event("MODIFIED", east("1")), "");
    EXPECT_MENTION(send_event("MODIFIED", east("2")), "removed:prod:east added:prod:east");
    EXPECT_TEXT(send_event("DELETED", east("2")), "removed:prod:east");
    rig_stop();
}

TEST(a_relist_removes_the_tenants_that_it_lacks)
{
    discover(east("1"));
    apiserver.pages[0] = page_of("", "");
    apiserver_hang_up();
    rig_settle();
    EXPECT_EQUAL(fleet_discovery_report(&fleet).state, CACHE_INTERRUPTED);
    EXPECT_TEXT(rig_reason("prod:east", SAMPLE_ID), "cache-syncing");
    rig_pass(2);
    EXPECT_TEXT(rig_reason("prod:east", SAMPLE_ID), "no cluster");
    rig_stop();
}

TEST(a_bad_kubeconfig_is_reported_once_however_often_it_is_tried)
{
    char *bad = (char *)east("1");
    strstr(bad, "\"value\"")[1] = 'V';
    discover("");
    EXPECT_MENTION(send_event("ADDED", bad), "reload-failed");
    EXPECT_TEXT(send_event("MODIFIED", bad), "");
    rig_stop();
}

TEST(a_relist_fetches_nothing_that_is_unchanged)
{
    discover(east("1"));
    apiserver_hang_up();
    rig_pass(3);
    EXPECT_EQUAL(apiserver.lists, 2);
    EXPECT_EQUAL(apiserver.fetches, 1);
    rig_stop();
}

static bool was_dialled(void)
{
    struct cluster *cluster = registry_find(&fleet.registry, "prod:east");
    bool dialled =
        cluster && strstr(freshness_report(&cluster->freshness, clock_monotonic()).cause, "list: ");
    cluster_release(cluster);
    return dialled;
}

/* The scripted watch never ends by itself, so it times out, and a list follows. */
static void discover_short_of_memory(void)
{
    discover("");
    apiserver.pages[0] = page_of(east("1"), "");
    apiserver_send(event_of("ADDED", east("1")));
    faults_begin();
    rig_settle();
    faults_end();
    for (int seconds = 0; seconds < 25 && !was_dialled(); seconds++)
        rig_pass(1);
    EXPECT_THAT(was_dialled(), "%s", heard());
    rig_stop();
}

TEST(short_of_memory_a_new_tenant_is_taken_up_by_the_next_list)
{
    fail_each_allocation("discovery", HEAP_OWN | HEAP_CURL, discover_short_of_memory);
}
