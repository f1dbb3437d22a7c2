#include "server/http/connection_table.h"

#include "support/suite.h"

#include <sys/socket.h>

#define START HOUR

static struct connection_table table = {
    .lock = PTHREAD_MUTEX_INITIALIZER, .limits = {.unauthenticated = 2, .authenticated = 3, .per_caller = 2}};
static struct connection_entry entries[8];
static int peers[COUNT_OF(entries)];
static size_t count;
static const char *peer_host = "127.0.0.1";

/* caller is NULL for one that is not authenticated. */
static struct connection_entry *enter(const char *caller, int64_t now)
{
    int pair[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    peers[count] = pair[1];
    struct connection_entry *entry = &entries[count++];
    connection_table_add(&table, entry, pair[0], peer_host, now);
    if (caller)
        connection_table_authenticate(&table, entry, caller, now);
    return entry;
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

TEST(unauthenticated_connections_push_out_only_the_oldest_of_their_kind)
{
    enter("east", START);
    enter(NULL, START);
    enter(NULL, START);
    EXPECT_TEXT(connections(), "ooo");
    enter(NULL, START);
    EXPECT_TEXT(connections(), "oxoo");
    connection_table_authenticate(&table, &entries[1], "west", START);
    connection_table_remove(&table, &entries[1]);
    EXPECT(connection_table_totals(&table).open == 3 && connection_table_totals(&table).over_limit == 1);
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

TEST(a_stalled_request_goes_first_then_the_longest_idle_and_never_the_newest)
{
    int64_t now = START + 100 * SECOND;
    connection_entry_set_idle(enter("a", START), now - 1);
    connection_entry_set_idle(enter("b", START), START);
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

TEST(the_caller_with_the_most_connections_loses_one_even_if_all_are_deferred)
{
    connection_entry_set_idle(enter("quiet", START), START);
    connection_entry_set_deferred(enter("dead", START + 1), START + 1);
    connection_entry_set_deferred(enter("dead", START + 2), START + 2);
    enter("new", START + 3);
    EXPECT_TEXT(connections(), "oxoo");
}

TEST(the_address_with_the_most_unauthenticated_connections_loses_one)
{
    table.limits.unauthenticated = 3;
    enter(NULL, START);
    peer_host = "127.0.0.2";
    for (int i = 0; i < 4; i++)
        enter(NULL, START);
    EXPECT_TEXT(connections(), "oxxoo");
}

TEST(lower_limits_apply_to_the_connections_that_are_open)
{
    enter("west", START);
    enter("east", START + 1);
    enter("east", START + 2);
    enter(NULL, START);
    enter(NULL, START);
    connection_table_set_limits(&table, (struct connection_limits){1, 2, 2}, START + 3);
    EXPECT_TEXT(connections(), "oxoxo");
}

static const char *after(int64_t duration)
{
    connection_table_enforce_deadlines(&table, START + duration);
    return connections();
}

TEST(a_request_has_15_seconds_and_an_idle_connection_120)
{
    enter(NULL, START);
    connection_entry_set_idle(enter("east", START), START);
    connection_entry_set_busy(enter("east", START), START + SECOND);
    EXPECT_EQUAL(connection_table_totals(&table).busy, 2);
    EXPECT_TEXT(after(15 * SECOND - 1), "ooo");
    EXPECT_TEXT(after(15 * SECOND), "xoo");
    EXPECT_TEXT(after(16 * SECOND), "xox");
    EXPECT_TEXT(after(120 * SECOND - 1), "xox");
    EXPECT_TEXT(after(120 * SECOND), "xxx");
    EXPECT(connection_table_totals(&table).open == 0 && connection_table_totals(&table).past_deadline == 3);
}

TEST(a_descriptor_is_freed_only_by_dropping_a_stalled_unauthenticated_connection)
{
    enter("east", START);
    EXPECT(!connection_table_free_descriptor(&table, START + MINUTE));
    enter(NULL, START);
    EXPECT(!connection_table_free_descriptor(&table, START + SECOND - 1));
    EXPECT(connection_table_free_descriptor(&table, START + SECOND));
    EXPECT_TEXT(connections(), "ox");
}

TEST(a_deferred_request_has_no_deadline_and_outlasts_an_idle_connection)
{
    connection_entry_set_deferred(enter("east", START), START);
    EXPECT_TEXT(after(HOUR), "o");
    EXPECT_EQUAL(connection_table_totals(&table).busy, 1);
    connection_entry_set_idle(enter("east", START + HOUR), START + HOUR);
    enter("east", START + HOUR);
    EXPECT_TEXT(connections(), "oxo");
    EXPECT(entries[1].dropped && !entries[0].dropped);
}
