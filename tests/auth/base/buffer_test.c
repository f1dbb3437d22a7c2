#include "auth/base/buffer.h"

#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#include <stdlib.h>

TEST(a_buffer_fills_to_its_limit_and_the_first_failure_sticks)
{
    struct buffer buffer = buffer_with_limit(1000);
    buffer_append_text(&buffer, repeated("x", 999));
    buffer_printf(&buffer, "%d", 7);
    EXPECT(buffer_ok(&buffer) && buffer.size == 1000);
    buffer_append_text(&buffer, "y");
    EXPECT_EQUAL(buffer.fault, BUFFER_FULL);
    buffer_truncate(&buffer, 1);
    buffer_printf(&buffer, "z");
    EXPECT_TEXT(buffer_text(&buffer), "x");
    buffer_free(&buffer);
    EXPECT(buffer_ok(&buffer) && buffer.limit == 1000);
    EXPECT_TEXT(buffer_text(&buffer), "");
}

TEST(a_huge_size_does_not_wrap_past_the_limit)
{
    struct buffer buffer = buffer_with_limit(10);
    buffer_append_text(&buffer, "ab");
    EXPECT(!buffer_extend(&buffer, SIZE_MAX));
    EXPECT_EQUAL(buffer.fault, BUFFER_FULL);
    buffer_free(&buffer);
}

TEST(the_watch_on_freed_memory_sees_a_block_that_was_not_wiped)
{
    heap_watch_for(SAMPLE_SECRET);
    free(span_copy(SPAN(SAMPLE_TOKEN)));
    EXPECT_EQUAL(heap_unwiped_blocks(), 1);
}

TEST(a_buffer_is_wiped_when_it_grows_shrinks_or_is_freed)
{
    heap_watch_for(SAMPLE_SECRET);
    struct buffer buffer = buffer_with_limit(MIB);
    for (int i = 0; i < 1000; i++)
        buffer_append_text(&buffer, SAMPLE_TOKEN);
    EXPECT_SPAN(buffer_span(&buffer), repeated(SAMPLE_TOKEN, 1000));
    buffer_truncate(&buffer, 100);
    buffer_free(&buffer);
    EXPECT_EQUAL(heap_unwiped_blocks(), 0);
}

static void append_short_of_memory(void)
{
    struct buffer buffer = buffer_with_limit(MIB);
    faults_begin();
    for (int i = 0; i < 100; i++)
        buffer_printf(&buffer, "%010d", i);
    EXPECT_EQUAL(buffer.fault, faults_end() ? BUFFER_NO_MEMORY : BUFFER_OK);
    EXPECT_EQUAL(strlen(buffer_text(&buffer)), buffer.size);
    buffer_free(&buffer);
}

TEST(a_lack_of_memory_is_a_fault_of_its_own)
{
    fail_each_allocation("buffer", HEAP_OWN, append_short_of_memory);
}

TEST(truncating_never_lengthens_a_buffer)
{
    struct buffer buffer = buffer_with_limit(KIB);
    buffer_append_text(&buffer, "ab");
    buffer_truncate(&buffer, 3);
    EXPECT_SPAN(buffer_span(&buffer), "ab");
    buffer_free(&buffer);
}
