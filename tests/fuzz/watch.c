/* List pages, each ended by a form feed, and then a watch. However the bytes are split, the result is one. */
#include "cache/sources/member.h"
#include "fuzz.h"

struct result {
    struct cluster *cluster;
    bool ok;
    size_t events;
    struct problem problem;
};

static void notify(void *context, const struct event *event)
{
    (void)context;
    require_printable(span_of(event->message));
    require_printable(span_of(event->name));
    require_printable(span_of(event->namespace));
}

static bool deliver(struct feed *feed, struct span bytes, size_t step, bool is_page, struct result *result)
{
    for (size_t at = 0; at < bytes.size; at += step) {
        struct span piece = {bytes.data + at, bytes.size - at < step ? bytes.size - at : step};
        if (!(is_page ? feed_page_bytes(feed, piece, &result->problem)
                      : feed_watch_bytes(feed, piece, &result->events, &result->problem)))
            return false;
    }
    return is_page ? feed_page_end(feed, &result->problem) : feed_watch_end(feed, &result->problem);
}

static struct result run(struct span input, size_t step, const struct sink *sink)
{
    static const struct observer observer = {notify, NULL};
    struct result result = {.cluster = cluster_create("east", "fuzz", MINUTE, &observer), .ok = true};
    struct intake intake = {.cluster = result.cluster};
    struct feed feed = feed_for(sink, &intake);
    struct span part;
    for (struct splitter parts = span_split(input, '\f'); result.ok && splitter_next(&parts, &part);) {
        uint64_t lists = result.cluster->relists + result.cluster->has_listed;
        result.ok = deliver(&feed, part, step, !parts.done, &result);
        bool ends_list = result.ok && !parts.done && feed.next_page.size == 0;
        REQUIRE(result.cluster->relists + result.cluster->has_listed == lists + ends_list);
        REQUIRE(!ends_list || feed.version.size > 0);
    }
    feed_reset(&feed);
    return result;
}

static void compare_stores(const struct store *a, const struct store *b)
{
    REQUIRE(a->count == b->count && a->incomplete == b->incomplete);
    size_t bytes = 0;
    for (size_t i = 0; i < a->count; i++) {
        const struct record *secret = a->entries[i].secret;
        REQUIRE(secret->facts.id > (i > 0 ? a->entries[i - 1].id : 0) &&
                secret->facts.id == b->entries[i].id);
        REQUIRE(span_equal(record_packed_findings(secret), record_packed_findings(b->entries[i].secret)));
        require_consistent(secret);
        bytes += record_size(secret);
    }
    REQUIRE(bytes == a->bytes && bytes == b->bytes);
}

void fuzz_one(struct span input)
{
    struct sink parses_every_list = token_sink;
    parses_every_list.list_unchanged = NULL;
    struct result whole = run(input, input.size, &token_sink);
    struct result split = run(input, 1 + input.size % 61, &parses_every_list);
    REQUIRE(whole.ok == split.ok && whole.events == split.events);
    if (!whole.ok) {
        require_explained(&whole.problem, input);
        REQUIRE(strcmp(whole.problem.text, split.problem.text) == 0);
    }
    compare_stores(&whole.cluster->store, &split.cluster->store);
    cluster_release(whole.cluster);
    cluster_release(split.cluster);
}
