#include "cache/store/store.h"

#include "support/suite.h"

static struct store store;
static struct problem problem;

static struct record *record(token_id id, size_t bytes)
{
    static const char *filler;
    static size_t overhead;
    if (!filler) {
        filler = repeated("x", MIB);
        struct record *bare = record_create(&(struct secret){0}, SPAN(""), SPAN(""), SPAN(""));
        overhead = record_size(bare);
        record_release(bare);
    }
    struct secret facts = {.id = id, .readable = true, .never_expires = bytes % 2};
    return record_create(&facts, (struct span){filler, bytes - overhead}, SPAN(""), SPAN(""));
}

static bool add(bool (*how)(struct store *, struct record *, struct problem *), token_id id, size_t bytes)
{
    struct record *secret = record(id, bytes);
    bool ok = how(&store, secret, &problem);
    record_release(secret);
    return ok;
}

TEST(a_store_agrees_with_a_plain_array_through_any_puts_and_takes)
{
    size_t sizes[64] = {0};
    for (int step = 0; step < 3000; step++) {
        token_id id = 1 + random_below(COUNT_OF(sizes) - 1);
        sizes[id] = random_below(3) ? 200 + random_below(100) : 0;
        if (sizes[id] > 0)
            EXPECT(add(store_put, id, sizes[id]));
        else
            record_release(store_take(&store, id));
        struct store model = {0};
        for (id = 0; id < COUNT_OF(sizes); id++) {
            const struct record *found = store_find(&store, id);
            EXPECT((found ? record_size(found) : 0) == sizes[id] && store_seek(&store, id) == model.count);
            model.count += sizes[id] > 0;
            model.bytes += sizes[id];
            model.never_expiring += sizes[id] % 2;
        }
        EXPECT(store.count == model.count && store.bytes == model.bytes &&
               store.never_expiring == model.never_expiring);
    }
}

static void count_duplicate(void *count, const struct record *secret)
{
    EXPECT(!secret->facts.readable);
    ++*(unsigned *)count;
}

TEST(sealing_sorts_and_makes_every_repeated_id_unreadable)
{
    const token_id ids[] = {9, 1, 5, 9, 3, 1, 9};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        EXPECT(add(store_append, ids[i], 201));
    unsigned duplicates = 0;
    EXPECT(store_seal(&store, count_duplicate, &duplicates, &problem));
    EXPECT(duplicates == 2 && store.count == 4 && store.never_expiring == 2);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        EXPECT(store_find(&store, ids[i])->facts.readable == (ids[i] == 3 || ids[i] == 5));
}

static void print_collision(void *text, token_id id, size_t earlier, size_t later)
{
    buffer_printf(text, "%u:%zu,%zu ", id, earlier, later);
}

TEST(sealing_can_tell_which_records_collided)
{
    const token_id ids[] = {9, 1, 5, 9, 3, 1, 9};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        EXPECT(add(store_append, ids[i], 201));
    struct buffer text = buffer_with_limit(KIB);
    EXPECT(store_seal_with_positions(&store, print_collision, &text, &problem));
    EXPECT_TEXT(buffer_text(&text), "1:1,5 9:0,3 9:3,6 ");
    buffer_free(&text);
}

TEST(a_cluster_holds_a_million_tokens_and_no_more)
{
    for (token_id id = 1; id <= 1000000; id++)
        EXPECT(add(store_append, id, 128));
    EXPECT(!add(store_append, 1000001, 200) && problem.too_large);
    EXPECT(!add(store_put, 1000001, 200) && problem.too_large);
    EXPECT(add(store_put, 7, 200) && store.count == 1000000);
    store_free(&store);
}

TEST(a_cluster_holds_256_mib_and_not_a_byte_more)
{
    for (token_id id = 1; id < 256; id++)
        EXPECT(add(store_put, id, MIB));
    EXPECT(!add(store_put, 256, MIB + 1) && problem.too_large);
    EXPECT(add(store_put, 256, MIB));
    EXPECT(!add(store_put, 1, MIB + 1) && problem.too_large);
    EXPECT(add(store_put, 1, MIB) && store.bytes == 256 * MIB);
}
