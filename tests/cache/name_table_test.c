#include "cache/name_table.h"

#include "support/heap.h"
#include "support/suite.h"

struct sample {
    int64_t number;
    bool flag; /* so that the name starts inside the padding */
    char name[];
};

static struct sample *add(struct name_table *table, struct span name)
{
    return name_table_add(table, name, offsetof(struct sample, name));
}

TEST(entries_start_zeroed_and_keep_their_names_and_their_order)
{
    struct name_table table = {0};
    EXPECT(!name_table_first(&table));
    for (int i = 0; i < 1000; i++) {
        struct sample *sample = add(&table, span_of(text_of("%d", i)));
        EXPECT(sample && sample->number == 0 && !sample->flag);
        sample->number = i;
    }
    for (int i = 0; i < 1000; i += 2)
        name_table_remove(&table, name_table_find(&table, span_of(text_of("%d", i))));
    EXPECT_EQUAL(name_table_count(&table), 500);
    EXPECT(!name_table_find(&table, SPAN("10")));

    int expected = 1;
    for (const struct sample *sample = name_table_first(&table); sample; sample = name_table_next(sample)) {
        EXPECT_EQUAL(sample->number, expected);
        EXPECT_TEXT(sample->name, text_of("%d", expected));
        expected += 2;
    }
    EXPECT_EQUAL(expected, 1001);
    name_table_clear(&table);
    EXPECT_EQUAL(name_table_count(&table), 0);
}

TEST(a_name_is_all_of_its_bytes)
{
    struct name_table table = {0};
    const struct sample *with_nul = add(&table, SPAN("a\0b"));
    const struct sample *empty = add(&table, SPAN(""));
    EXPECT(with_nul && name_table_find(&table, SPAN("a\0b")) == with_nul);
    EXPECT(empty && name_table_find(&table, SPAN("")) == empty);
    EXPECT(!name_table_find(&table, SPAN("a")));
    name_table_clear(&table);
}

static void add_one(void)
{
    struct name_table table = {0};
    faults_begin();
    const struct sample *sample = add(&table, SPAN("east"));
    EXPECT(faults_end() == !sample);
    EXPECT(name_table_find(&table, SPAN("east")) == sample);
    name_table_clear(&table);
}

TEST(short_of_memory_nothing_is_added)
{
    fail_each_allocation("adding a name", HEAP_OWN, add_one);
}
