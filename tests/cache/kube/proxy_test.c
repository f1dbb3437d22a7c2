#include "cache/kube/proxy.h"

#include "support/suite.h"

#include <curl/curl.h>
#include <stdlib.h>

#define PROXY "http://proxy.test:3128"

static struct problem problem;

static void set_variables(const char *https_proxy, const char *no_proxy)
{
    unsetenv("https_proxy");
    unsetenv("no_proxy");
    setenv("HTTPS_PROXY", https_proxy, 1);
    setenv("NO_PROXY", no_proxy, 1);
}

/* The proxy's URL, "" for none, or NULL for a refusal. Nothing is connected to. */
static const char *chosen(const char *authority, const char *proxy_url)
{
    struct buffer server = buffer_with_limit(KIB);
    struct buffer given = buffer_with_limit(KIB);
    struct buffer out = buffer_with_limit(KIB);
    buffer_printf(&server, "https://%s", authority);
    buffer_append_text(&given, proxy_url);
    struct url url;
    EXPECT(url_split(&server, 0, &url));
    const char *result = NULL;
    if (proxy_choose(&given, &url, &out, &problem))
        result = text_of("%s", buffer_text(&out));
    url_free(&url);
    buffer_free(&server);
    buffer_free(&given);
    buffer_free(&out);
    return result;
}

TEST(no_proxy_is_read_as_go_reads_it)
{
    /* NO_PROXY, a server that is called directly, and one that is called through the proxy. */
    static const char *const cases[][3] = {
        {"", "localhost", "api.localhost"},
        {"", "[::ffff:127.0.0.2]", "[::2]"},
        {"a.test", "a.test:6443", "ba.test"},
        {"A.Test", "b.a.TEST", "a.test.b"},
        {"a.test:6443", "b.a.test:6443", "a.test"},
        {"a.test:443", "a.test", "a.test:4430"},
        {".a.test", "b.a.test", "a.test"},
        {"*.a.test", "b.a.test", "a.test"},
        {" ,:443,, a.test ,*b.test", "a.test", "b.test"},
        {"a.test b.test,c.test", "c.test", "b.test"},
        {"192.0.2.1", "192.0.2.1:1", "192.0.2.10"},
        {"192.0.2.1:6443", "192.0.2.1:6443", "192.0.2.1"},
        {"2.1,192.0.2.2", "[::ffff:192.0.2.2]", "192.0.2.1"},
        {"192.0.2.77/25", "192.0.2.127", "192.0.2.128"},
        {"192.0.2.1/33,192.0.2.1/,192.0.2.2/32", "192.0.2.2", "192.0.2.1"},
        {"0.0.0.0/0", "192.0.2.1", "[2001:db8::1]"},
        {"::/0", "[2001:db8::1]", "192.0.2.1"},
        {"2001:db8::/33", "[2001:db8:7fff::1]", "[2001:db8:8000::1]"},
        {"2001:DB8:0::1,[2001:db8::2]", "[2001:db8::1]", "[2001:db8::2]"},
        {"[2001:db8::1]:6443", "[2001:db8::1]:6443", "[2001:db8::1]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_variables(PROXY, cases[i][0]);
        EXPECT_THAT(strcmp(chosen(cases[i][1], ""), "") == 0, "%s: %s", cases[i][0], cases[i][1]);
        EXPECT_THAT(strcmp(chosen(cases[i][2], ""), PROXY) == 0, "%s: %s", cases[i][0], cases[i][2]);
    }
    set_variables(PROXY, "a.test, *");
    EXPECT_SPAN(span_of(chosen("192.0.2.1", "")), "");
}

TEST(a_proxy_gets_the_scheme_and_port_that_go_gives_it)
{
    static const char *const cases[][2] = {
        {"proxy.test:3128", PROXY},
        {"proxy.test", "http://proxy.test:80"},
        {"HTTPS://proxy.test/", "https://proxy.test:443"},
        {"socks5://[::1]", "socks5h://[::1]:1080"},
        {"http://me:a%40b@proxy.test:1", "http://me:a%40b@proxy.test:1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_variables(cases[i][0], "");
        EXPECT_SPAN(span_of(chosen("a.test", "")), cases[i][1]);
    }
}

TEST(a_malformed_proxy_is_refused_where_it_would_be_used_and_is_not_repeated)
{
    set_variables("ftp://me:hunter2@proxy.test", "b.test");
    EXPECT(!chosen("a.test", "") && !strstr(problem.text, "hunter2"));
    EXPECT_MENTION(problem.text, "HTTPS_PROXY");
    EXPECT(chosen("b.test", ""));
    EXPECT_SPAN(span_of(chosen("b.test", PROXY)), PROXY);
}
