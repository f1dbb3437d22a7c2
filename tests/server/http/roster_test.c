#include "server/http/roster.h"

#include "support/suite.h"

#include <sys/socket.h>

#define START HOUR

static struct roster roster = {.lock = PTHREAD_MUTEX_INITIALIZER,
                               .limits = {.strangers = 2, .known = 3, .per_caller = 2}};
static struct seat seats[8];
static int peers[COUNT_OF(seats)];
static size_t count;

/* caller is NULL for a stranger. */
static struct seat *enter(const char *caller, int64_t now)
{
    int pair[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    peers[count] = pair[1];
    struct seat *seat = &seats[count++];
    roster_enter(&roster, seat, pair[0], now);
    if (caller)
        roster_recognize(&roster, seat, caller, now);
    return seat;
}

/* As their peers see them, in order of arrival: x for closed. */
static const char *connections(void)
{
    char *states = (char *)repeated("o", count);
    for (size_t i = 0; i < count; i++)
        if (recv(peers[i], &(char){0}, 1, 0) == 0)
            states[i] = 'x';
    return states;
}

TEST(strangers_crowd_out_only_the_oldest_stranger)
{
    enter("east", START);
    enter(NULL, START);
    enter(NULL, START);
    EXPECT_TEXT(connections(), "ooo");
    enter(NULL, START);
    EXPECT_TEXT(connections(), "oxoo");
    roster_recognize(&roster, &seats[1], "west", START);
    roster_leave(&roster, &seats[1]);
    EXPECT(roster_totals(&roster).open == 3 && roster_totals(&roster).over_limit == 1);
}

TEST(a_caller_at_its_limit_gives_up_one_of_its_own)
{
    enter("west", START);
    enter("east", START + 1);
    enter("east", START + 2);
    EXPECT_TEXT(connections(), "ooo");
    enter("east", START + 3);
    EXPECT_TEXT(connections(), "oxoo");
}

TEST(a_stalled_request_goes_first_then_the_longest_idle_and_never_the_newcomer)
{
    int64_t now = START + 100 * SECOND;
    seat_set_idle(enter("a", START), now - 1);
    seat_set_idle(enter("b", START), START);
    enter("c", now - SECOND);
    enter("d", now - SECOND + 1);
    EXPECT_TEXT(connections(), "oxoo");
    enter("e", now);
    EXPECT_TEXT(connections(), "oxxoo");
    enter("f", now);
    EXPECT_TEXT(connections(), "xxxooo");
    enter("g", now);
    EXPECT_TEXT(connections(), "xxxxooo");
}

static const char *after(int64_t duration)
{
    roster_enforce_deadlines(&roster, START + duration);
    return connections();
}

TEST(a_request_has_15_seconds_and_an_idle_connection_120)
{
    enter(NULL, START);
    seat_set_idle(enter("east", START), START);
    seat_set_busy(enter("east", START), START + SECOND);
    EXPECT_EQUAL(roster_totals(&roster).busy, 2);
    EXPECT_TEXT(after(15 * SECOND - 1), "ooo");
    EXPECT_TEXT(after(15 * SECOND), "xoo");
    EXPECT_TEXT(after(16 * SECOND), "xox");
    EXPECT_TEXT(after(120 * SECOND - 1), "xox");
    EXPECT_TEXT(after(120 * SECOND), "xxx");
    EXPECT(roster_totals(&roster).open == 0 && roster_totals(&roster).past_deadline == 3);
}

TEST(a_descriptor_is_freed_only_at_a_stalled_strangers_cost)
{
    enter("east", START);
    EXPECT(!roster_make_room(&roster, START + MINUTE));
    enter(NULL, START);
    EXPECT(!roster_make_room(&roster, START + SECOND - 1));
    EXPECT(roster_make_room(&roster, START + SECOND));
    EXPECT_TEXT(connections(), "ox");
}
