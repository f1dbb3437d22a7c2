/* List pages, each ended by a form feed, and then a watch. However the bytes are split, the result is one. */
#include "fuzz.h"
#include "support/decoders.h"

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

static bool deliver_watch(struct decoders *decoders, struct span bytes, size_t step)
{
    for (size_t at = 0; at < bytes.size; at += step) {
        struct span piece = {bytes.data + at, bytes.size - at < step ? bytes.size - at : step};
        if (!decoders_watch(decoders, piece))
            return false;
    }
    return watch_decoder_check_end(&decoders->watch, &decoders->problem);
}

static struct result run(struct span input, size_t step)
{
    static const struct observer observer = {notify, NULL};
    struct result result = {.cluster = cluster_create("east", "fuzz", MINUTE, &observer), .ok = true};
    struct decoders decoders = decoders_for(result.cluster);
    struct span part;
    for (struct splitter parts = span_split(input, '\f'); result.ok && splitter_next(&parts, &part);) {
        uint64_t lists = result.cluster->relists + result.cluster->has_listed;
        result.ok = parts.done ? deliver_watch(&decoders, part, step) : decoders_page(&decoders, part);
        bool ends_list = result.ok && !parts.done && list_decoder_is_complete(&decoders.list);
        REQUIRE(result.cluster->relists + result.cluster->has_listed == lists + ends_list);
        REQUIRE(!ends_list || decoders.list.version.size > 0);
    }
    result.events = decoders.events;
    result.problem = decoders.problem;
    decoders_reset(&decoders);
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
    struct result whole = run(input, input.size);
    struct result split = run(input, 1 + input.size % 61);
    REQUIRE(whole.ok == split.ok && whole.events == split.events);
    if (!whole.ok) {
        require_explained(&whole.problem, input);
        REQUIRE(strcmp(whole.problem.text, split.problem.text) == 0);
    }
    compare_stores(&whole.cluster->store, &split.cluster->store);
    cluster_release(whole.cluster);
    cluster_release(split.cluster);
}
