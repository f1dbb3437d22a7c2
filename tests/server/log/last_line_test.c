#include "server/log/last_line.h"

#include "support/suite.h"

#include <stdlib.h>

static unsigned seed = 1;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&seed) % limit;
}

/* As on a real connection, the time and ID always change, and anything else now and then. */
static void change_decision(struct decision *decision, const char *const *names, unsigned count)
{
    const int64_t jumps[] = {0, -SECOND, 1, 1800000000 * SECOND, 300000000000 * SECOND};
    decision->time.micros += below(700);
    decision->id = 1 + below(2000000000);
    switch (below(40)) {
    case 0:
        decision->cluster = names[below(count)];
        break;
    case 1:
        decision->caller = names[below(count)];
        break;
    case 2:
        decision->peer = names[below(count)];
        break;
    case 3:
        decision->reason = (enum reason)below(REASON_COUNT);
        break;
    case 4:
        decision->observed = !decision->observed;
        break;
    case 5:
        decision->held = !decision->held;
        break;
    case 6:
        decision->from_gate = below(4) == 0;
        break;
    case 7:
        decision->id = 0;
        break;
    case 8:
        decision->time.micros = jumps[below(COUNT_OF(jumps))];
        break;
    default:
        break;
    }
}

TEST(a_reused_line_is_the_one_that_would_have_been_written)
{
    const char *const names[] = {"",
                                 "east",
                                 "eas",
                                 "a\",\"tokenID\":\"abcdef",
                                 "{\"time\":\"",
                                 "\\",
                                 repeated("n", 63),
                                 repeated("n", 128),
                                 repeated("\"", 127)};
    struct decision decision = {.cluster = "east", .caller = "", .peer = ""};
    struct last_line last = {0};
    unsigned reused = 0;
    for (unsigned i = 0; i < 20000; i++) {
        change_decision(&decision, names, COUNT_OF(names));
        char space[AUDIT_LINE_SIZE];
        struct span plain = audit_line_write(&decision, "replica", space);
        EXPECT(plain.size > 0);
        struct span line = last_line_reuse(&last, &decision);
        if (line.size == 0) {
            last_line_keep(&last, &decision, plain);
            continue;
        }
        reused++;
        EXPECT_THAT(span_equal(line, plain), "%.*s", (int)line.size, line.data);
    }
    EXPECT(reused > 4000);
}
