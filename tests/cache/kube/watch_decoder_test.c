#include "cache/clock.h"
#include "support/apiserver.h"
#include "support/clock.h"
#include "support/decoders.h"
#include "support/events.h"
#include "support/heap.h"
#include "support/rig.h"
#include "support/sample.h"
#include "support/suite.h"

static struct cluster *cluster;
static struct decoders decoders;

static void begin(void)
{
    decoders_reset(&decoders);
    cluster_release(cluster);
    clock_advance(0);
    cluster = cluster_create("east", "--test", MINUTE, &note_taker);
    decoders = decoders_for(cluster);
    freshness_listed(&cluster->freshness, clock_monotonic());
    freshness_watching(&cluster->freshness, clock_monotonic());
    heard();
}

static bool page(const char *text)
{
    return decoders_page(&decoders, span_of(text));
}

static bool watch(const char *text)
{
    return decoders_watch(&decoders, span_of(text));
}

static const char *reason(const char *id)
{
    return reason_in(cluster, id);
}

TEST(a_list_takes_effect_whole_at_its_last_page_with_the_first_pages_version)
{
    begin();
    EXPECT(page(page_of(SAMPLE_JSON(.id = "before"), "")));
    decoders_reset(&decoders);
    EXPECT(page(page_of(SAMPLE_JSON(.id = "newone"), "two")) && page(page_of("", "three")));
    EXPECT_SPAN(buffer_span(&decoders.list.next_page), "three");
    EXPECT_TEXT(reason("before"), "ok");
    EXPECT(page("{\"apiVersion\":\"v1\",\"kind\":\"SecretList\",\"metadata\":{\"resourceVersion\":\"9\"},"
                "\"items\":null}"));
    EXPECT_TEXT(reason("before"), "not-found");
    EXPECT_TEXT(reason("newone"), "ok");
    EXPECT_SPAN(buffer_span(&decoders.list.version), "5");
}

TEST(a_list_seen_before_still_undoes_whatever_came_between)
{
    const char *list = page_of(SAMPLE_JSON(0), "");
    begin();
    EXPECT(page(list) && watch(event_of("DELETED", SAMPLE_JSON(0))) && page(list));
    EXPECT_TEXT(reason(SAMPLE_ID), "ok");
    EXPECT(page(page_of(SAMPLE_JSON(.id = "ghijkl"), "two")) && page(list));
    EXPECT_TEXT(reason("ghijkl"), "ok");
    EXPECT(page(list));
    EXPECT_TEXT(reason("ghijkl"), "not-found");
}

TEST(an_abandoned_list_leaves_nothing_behind)
{
    begin();
    EXPECT(page(page_of(SAMPLE_JSON(0), "two")));
    EXPECT(!page(page_of("", "two")));
    EXPECT_MENTION(decoders.problem.text, "same page again");
    decoders_reset(&decoders);
    EXPECT(page(page_of("", "")));
    EXPECT_TEXT(reason(SAMPLE_ID), "not-found");
}

TEST(a_reply_that_is_not_a_secret_list_never_empties_the_store)
{
    const char *bad[] = {
        "",
        "<html>",
        "{}",
        "{\"apiVersion\":\"v1\",\"kind\":\"Status\",\"items\":[]}",
        "{\"apiVersion\":\"image.openshift.io/"
        "v1\",\"kind\":\"SecretList\",\"metadata\":{\"resourceVersion\":\"1\"},\"items\":[]}",
        "{\"apiVersion\":\"v1\",\"kind\":\"SecretList\",\"metadata\":{\"resourceVersion\":\"1\"}}",
        "{\"apiVersion\":\"v1\",\"kind\":\"SecretList\",\"metadata\":{\"resourceVersion\":\"1\",\"continue\":"
        "2},\"items\":[]}",
        "{\"apiVersion\":\"v1\",\"kind\":\"SecretList\",\"items\":[]}",
        page_of("", repeated("c", 16 * KIB + 1))};
    begin();
    EXPECT(page(page_of(SAMPLE_JSON(0), "")));
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        decoders_reset(&decoders);
        EXPECT_THAT(!page(bad[i]) && !decoders.list.page_too_large, "%s", bad[i]);
        EXPECT_TEXT(reason(SAMPLE_ID), "ok");
    }
}

TEST(a_malformed_item_fails_alone_and_is_reported_once)
{
    const char *list =
        page_of(text_of("%s,%s", SAMPLE_JSON(.id = "broken", .created = "x"), SAMPLE_JSON(0)), "");
    begin();
    EXPECT(page(list) && page(list));
    EXPECT_TEXT(heard(), "bad-object:east");
    EXPECT_TEXT(reason("broken"), "internal");
    EXPECT_TEXT(reason(SAMPLE_ID), "ok");
    EXPECT_TEXT(reason("absent"), "not-found");
}

TEST(one_list_reports_at_most_100_bad_objects)
{
    begin();
    EXPECT(page(page_of(
        text_of("%s%s", repeated(text_of("%s,", SAMPLE_JSON(.name = "x")), 150), SAMPLE_JSON(0)), "")));
    EXPECT_EQUAL(strlen(heard()) + 1, 100 * sizeof "bad-object:east");
    EXPECT_MENTION(last_message(), "no more are logged");
}

TEST(after_an_item_with_no_name_a_miss_proves_nothing)
{
    begin();
    EXPECT(page(page_of(text_of("7,%s", SAMPLE_JSON(0)), "")));
    EXPECT_TEXT(reason(SAMPLE_ID), "ok");
    EXPECT_TEXT(reason("absent"), "internal");
    EXPECT(page(page_of("", "")));
    EXPECT_TEXT(reason("absent"), "not-found");
}

static const char *busy_stream(void)
{
    return text_of("%s\r\n%s%s%s%s",
                   event_of("ADDED", SAMPLE_JSON(.id = "aaaaaa", .description = "\u4e16\\n")),
                   event_of("ADDED", SAMPLE_JSON(.id = "bbbbbb")),
                   event_of("MODIFIED", SAMPLE_JSON(.id = "aaaaaa", .usage = "false")),
                   event_of("DELETED", SAMPLE_JSON(.id = "bbbbbb")),
                   event_of("BOOKMARK", SAMPLE_JSON(.name = ABSENT, .version = "99")));
}

static void expect_busy_stream_applied(void)
{
    EXPECT(watch_decoder_check_end(&decoders.watch, &decoders.problem) && decoders.events == 5);
    EXPECT_TEXT(reason("aaaaaa"), "no-auth-usage");
    EXPECT_TEXT(reason("bbbbbb"), "not-found");
    EXPECT_SPAN(buffer_span(&decoders.watch.version), "99");
}

TEST(events_may_be_split_anywhere)
{
    const char *stream = busy_stream();
    for (size_t cut = 0; cut <= strlen(stream); cut++) {
        begin();
        EXPECT(decoders_watch(&decoders, (struct span){stream, cut}) && watch(stream + cut));
        expect_busy_stream_applied();
    }
    begin();
    for (; *stream; stream++)
        EXPECT(decoders_watch(&decoders, (struct span){stream, 1}));
    expect_busy_stream_applied();
}

TEST(an_unreadable_update_replaces_the_older_version)
{
    begin();
    EXPECT(watch(event_of("ADDED", SAMPLE_JSON(0))) &&
           watch(event_of("MODIFIED", SAMPLE_JSON(.created = "x"))));
    EXPECT_TEXT(reason(SAMPLE_ID), "internal");
}

TEST(a_namesake_in_another_namespace_changes_nothing)
{
    begin();
    EXPECT(watch(event_of("ADDED", SAMPLE_JSON(0))) &&
           watch(event_of("DELETED", SAMPLE_JSON(.namespace = "x"))));
    EXPECT(watch(event_of("ADDED", SAMPLE_JSON(.id = "ghijkl", .namespace = "x"))));
    EXPECT_TEXT(reason(SAMPLE_ID), "ok");
    EXPECT_TEXT(reason("ghijkl"), "not-found");
}

TEST(an_event_that_cannot_be_applied_breaks_the_watch)
{
    const char *const cases[][2] = {
        {event_of("ERROR", "{\"kind\":\"Status\",\"code\":410,\"message\":\"" SAMPLE_TOKEN "\"}"),
         "410 Gone"},
        {event_of("ERROR", "{\"code\":1e300}"), "status 0"},
        {event_of("ADDED", "{\"apiVersion\":\"x/v1\",\"kind\":\"Secret\"}"), "not about a v1 Secret"},
        {event_of("DELETED", SAMPLE_JSON(.name = ABSENT)), "names no Secret"},
        {event_of("RENAMED", SAMPLE_JSON(0)), "unknown type"},
        {event_of("ADDED", SAMPLE_JSON(.version = ABSENT)), "no resourceVersion"},
        {event_of("ADDED", SAMPLE_JSON(.version = repeated("9", KIB + 1))), "absurdly long"},
        {"{\"type\":\n", "invalid JSON"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin();
        EXPECT(!watch(cases[i][0]) && decoders.events == 0 && !strstr(decoders.problem.text, SAMPLE_ID));
        EXPECT_MENTION(decoders.problem.text, cases[i][1]);
    }
    begin();
    EXPECT(watch("{") && !watch_decoder_check_end(&decoders.watch, &decoders.problem));
}

TEST(an_event_may_have_16_mib_and_not_a_byte_more)
{
    size_t room = 16 * MIB - (strlen(event_of("ADDED", SAMPLE_JSON(.description = ""))) - 1);
    const char *event = event_of("ADDED", SAMPLE_JSON(.description = repeated("x", room)));
    begin();
    EXPECT(watch(event));
    EXPECT_TEXT(reason(SAMPLE_ID), "ok");
    EXPECT(watch(" ") && !watch(event) && decoders.problem.too_large);
}

TEST(a_page_may_have_32_mib_and_not_a_byte_more)
{
    const char *list = page_of(SAMPLE_JSON(0), "");
    struct span padding = span_of(repeated(" ", 32 * MIB - strlen(list)));
    begin();
    EXPECT(page(text_of("%s%s", padding.data, list)));
    EXPECT(!page(text_of("%s %s", padding.data, list)) && decoders.list.page_too_large);
}

static const char *with_values(size_t count)
{
    return text_of("{\"x\":[%s0],%s", repeated("{},", count), SAMPLE_JSON(0) + 1);
}

TEST(an_event_or_a_page_may_take_128_mib_to_parse_and_no_more)
{
    begin();
    EXPECT(watch(event_of("ADDED", with_values(500000))) && page(page_of(with_values(500000), "")));
    EXPECT(!watch(event_of("ADDED", with_values(650000))) && decoders.problem.too_large);
    EXPECT(!page(page_of(with_values(650000), "")) && decoders.list.page_too_large);
}

TEST(an_update_past_the_clusters_limit_interrupts_it_and_drops_the_older_version)
{
    begin();
    EXPECT(watch(event_of("ADDED", SAMPLE_JSON(0))));
    cluster->store.bytes = STORE_MOST_BYTES;
    EXPECT(!watch(event_of("MODIFIED", SAMPLE_JSON(.groups = SAMPLE_GROUP))) && decoders.problem.too_large);
    EXPECT_TEXT(reason(SAMPLE_ID), "cache-interrupted");
}

TEST(pages_and_events_are_wiped_once_read)
{
    begin();
    heap_watch_for(SAMPLE_SECRET);
    EXPECT(page(page_of(SAMPLE_JSON(0), "")) && watch(busy_stream()) && watch(SAMPLE_JSON(0)));
    begin();
    EXPECT_EQUAL(heap_unwiped_blocks(), 0);
}
