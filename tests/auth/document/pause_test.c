#include "auth/document/document.h"

#include "support/heap.h"
#include "support/suite.h"

static unsigned pauses;

static void count_pause(void)
{
    pauses++;
}

TEST(only_a_long_parse_pauses_and_its_memory_is_still_wiped)
{
    struct document document;
    struct problem problem;
    const char *large = text_of("[%s0]", repeated("\"0123456789abcdef\",", 10000));
    arena_set_pause(count_pause);
    EXPECT(document_parse_json(&document, SPAN("[1]"), MIB, &problem));
    document_free(&document);
    EXPECT_EQUAL(pauses, 0);

    heap_watch_for("0123456789abcdef");
    EXPECT(document_parse_json(&document, span_of(large), 16 * MIB, &problem));
    unsigned while_parsing = pauses;
    document_free(&document);
    EXPECT(while_parsing > 30 && pauses > while_parsing + 20);
    EXPECT_EQUAL(heap_unwiped_blocks(), 0);
}
