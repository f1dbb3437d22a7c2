#include "cache/kube/url.h"

#include "support/suite.h"

static struct url url;

static bool splits(const char *text)
{
    struct buffer buffer = buffer_with_limit(KIB);
    buffer_append_text(&buffer, text);
    url_free(&url);
    bool ok = url_split(&buffer, 0, &url);
    buffer_free(&buffer);
    return ok;
}

TEST(a_url_is_split_and_gains_its_default_port)
{
    EXPECT(splits("https://[::1]/a:b") && !url.user);
    EXPECT_TEXT(text_of("%s %s %s %s", url.scheme, url.host, url.port, url.path), "https [::1] 443 /a:b");
    EXPECT(splits("http://user@api.test:8001") && url.user);
    EXPECT_TEXT(url.port, "8001");
}

TEST(a_url_that_is_malformed_or_would_lose_a_part_is_refused)
{
    const char *bad[] = {"", "https://", "https://a/?b", "https://a/#b", "https://a/b c", "https://a:65536"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!splits(bad[i]), "%s", bad[i]);
}

TEST(only_an_ipv6_address_gets_brackets_and_no_host_is_cut_short)
{
    EXPECT_TEXT(host_with_brackets(SPAN("::1")).text, "[::1]");
    EXPECT_TEXT(host_with_brackets(SPAN("[::1]")).text, "[::1]");
    EXPECT_TEXT(host_with_brackets(SPAN("api.test")).text, "api.test");
    EXPECT_TEXT(host_with_brackets(span_of(repeated("a", 257))).text, repeated("a", 257));
    EXPECT_TEXT(host_with_brackets(span_of(repeated("a", 258))).text, "");
    EXPECT_SPAN(host_without_brackets(SPAN("[::1")), "[::1");
}

TEST(loopback_is_told_from_hosts_that_resemble_it)
{
    const char *loopback[] = {"localhost", "LOCALHOST", "127.0.0.1", "127.255.0.9", "::1", "[::1]"};
    for (size_t i = 0; i < COUNT_OF(loopback); i++)
        EXPECT_THAT(host_is_loopback(span_of(loopback[i])), "%s", loopback[i]);
    const char *other[] = {"", "localhost.test", "127.0.0.1.test", "128.0.0.1", "0.0.0.0", "::", "[::1"};
    for (size_t i = 0; i < COUNT_OF(other); i++)
        EXPECT_THAT(!host_is_loopback(span_of(other[i])), "%s", other[i]);
    EXPECT(!host_is_loopback(SPAN("localhost\0.test")));
}
