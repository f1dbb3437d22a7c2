#include "server/log/backlog.h"

#include "support/heap.h"
#include "support/suite.h"

static struct backlog backlog = {.capacity = 64 * KIB};

/* Each line is its owner's name. */
static void add_lines(const char *owner, size_t count)
{
    for (size_t i = 0; i < count; i++)
        backlog_add(&backlog, owner, span_of(owner));
    EXPECT(backlog.size <= backlog.capacity);
}

static size_t pop_and_count(const char *owner, size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < most && backlog.lines; i++) {
        count += span_is(backlog_peek(&backlog), owner);
        backlog_pop(&backlog);
    }
    return count;
}

TEST(a_short_backlog_keeps_its_order)
{
    const char *owners[] = {"a", "a", "b", "a", "c", "b"};
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        add_lines(owners[i], 1);
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        EXPECT_EQUAL(pop_and_count(owners[i], 1), 1);
    EXPECT_EQUAL(backlog.size, 0);
}

TEST(however_many_floods_came_first_a_quiet_owner_loses_nothing)
{
    for (int i = 0; i < 40; i++) {
        add_lines(text_of("flood-%d", i), 2000);
        if (i % 4 == 3)
            add_lines("quiet", 1);
    }
    uint64_t losses = 0;
    for (const struct name_count *loss = name_table_first(&backlog.losses); loss;
         loss = name_table_next(loss))
        losses += loss->count;
    EXPECT_EQUAL(losses, backlog.dropped);
    EXPECT_EQUAL(name_table_count(&backlog.losses), 40);
    EXPECT_EQUAL(pop_and_count("quiet", SIZE_MAX), 10);
    EXPECT_EQUAL(backlog.size, 0);
}

TEST(a_quiet_owner_does_not_wait_behind_a_flood)
{
    add_lines("flood", 2000);
    add_lines("quiet", 5);
    EXPECT_EQUAL(pop_and_count("quiet", 10), 5);
}

static void add_short_of_memory(void)
{
    backlog.dropped = 0;
    faults_begin();
    add_lines("a", 1);
    faults_end();
    EXPECT_EQUAL(pop_and_count("a", 1) + backlog.dropped, 1);
    name_table_clear(&backlog.losses);
}

TEST(short_of_memory_a_line_is_kept_or_counted)
{
    fail_each_allocation("backlog", HEAP_OWN, add_short_of_memory);
}
