#include "server/http/address.h"

#include "support/suite.h"

#include <unistd.h>

static struct problem problem;

TEST(an_address_is_loopback_only_where_no_other_machine_can_reach_it)
{
    static const struct {
        const char *given;
        const char *shown;
        bool is_loopback;
    } cases[] = {
        {"127.0.0.1:8080", "127.0.0.1:8080", true}, {"127.255.0.9:65535", "127.255.0.9:65535", true},
        {"localhost:0", "127.0.0.1:0", true},       {"[0:0::1]:443", "[::1]:443", true},
        {":8443", "0.0.0.0:8443", false},           {"[::]:1", "[::]:1", false},
        {"128.0.0.1:1", "128.0.0.1:1", false},      {"1.0.0.127:1", "1.0.0.127:1", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        union address address;
        EXPECT_THAT(address_parse(cases[i].given, &address, &problem), "%s", cases[i].given);
        EXPECT_TEXT(address_format(&address.any).text, cases[i].shown);
        EXPECT(address_is_loopback(&address) == cases[i].is_loopback);
    }
}

TEST(anything_else_is_refused_and_no_name_is_looked_up)
{
    const char *bad[] = {"",
                         "8080",
                         "127.0.0.1",
                         "127.0.0.1:",
                         "127.0.0.1:65536",
                         "127.0.0.1:-1",
                         "127.0.0.1:http",
                         "127.1:80",
                         "::1:80",
                         "[::1:80",
                         "[::1]",
                         "[]:80",
                         "[127.0.0.1]:80",
                         "api.test:80",
                         text_of("%s:80", repeated("1", 100))};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!address_parse(bad[i], &(union address){0}, &problem), "%s", bad[i]);
}

TEST(port_zero_becomes_the_one_chosen_and_a_port_in_use_is_named)
{
    union address address;
    EXPECT(address_parse("127.0.0.1:0", &address, &problem));
    int listener = address_listen(&address, PORT_EXCLUSIVE, &problem);
    EXPECT(listener >= 0 && address.v4.sin_port != 0);
    EXPECT(address_listen(&address, PORT_EXCLUSIVE, &problem) < 0);
    EXPECT_MENTION(problem.text, text_of("%s: Address", address_format(&address.any).text));
    close(listener);
}
