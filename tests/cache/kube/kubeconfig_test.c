#include "cache/kube/kubeconfig.h"

#include "support/certificate.h"
#include "support/heap.h"
#include "support/sample.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <stdlib.h>

#define SERVER "server: 'https://api.test:6443'"

static struct endpoint *endpoint;
static struct problem problem;

/* The cluster is on line 3, and the user on line 4. */
static const char *config(const char *cluster, const char *user)
{
    return text_of("current-context: c\ncontexts: [{name: x}, {name: c, context: {cluster: k, user: u}}]\n"
                   "clusters: [{name: k, cluster: {%s}}]\nusers: [{name: x, user: {exec: {command: x}}}, "
                   "{name: u, user: {%s}}]",
                   cluster, user);
}

static bool loads(const char *text)
{
    endpoint_free(endpoint);
    endpoint = kubeconfig_load(NULL, scratch_write("config", text), &problem);
    return endpoint;
}

static bool loads_untrusted(const char *text)
{
    endpoint_free(endpoint);
    endpoint = kubeconfig_parse_untrusted(span_of(text), &problem);
    return endpoint;
}

TEST(the_server_keeps_its_path_prefix_and_gains_its_port)
{
    static const char *const cases[][2] = {
        {"server: 'https://api.test'", "https://api.test:443"},
        {"server: 'api.test:6443'", "https://api.test:6443"},
        {"server: 'https://[::1]:6443/clusters/a:b//'", "https://[::1]:6443/clusters/a:b"},
        {"server: 'http://127.0.0.1:8001'", "http://127.0.0.1:8001"},
        {SERVER ", tls-server-name: other.test", "https://other.test:6443"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_THAT(loads(config(cases[i][0], "")), "%s", problem.text);
        EXPECT_SPAN(buffer_span(&endpoint->base_url), cases[i][1]);
    }
}

TEST(files_are_found_beside_the_kubeconfig_and_equal_their_inline_forms)
{
    struct pair pair = pair_create("P-256");
    scratch_write("client.crt", pair.certificate);
    scratch_write("token", " from-file\n");
    EXPECT(loads(
        config(SERVER ", certificate-authority: ./client.crt",
               text_of("client-certificate: client.crt, client-key: '%s', token: loser, tokenFile: token",
                       scratch_write("client.key", pair.key)))));
    EXPECT_EQUAL(endpoint->certificate_expires.micros, time_of(CERTIFICATE_EXPIRES).micros);
    struct endpoint *from_files = endpoint;
    endpoint = NULL;
    const char *certificate = base64_of(pair.certificate);
    EXPECT(
        loads_untrusted(config(text_of(SERVER ", certificate-authority-data: %s", certificate),
                               text_of("client-certificate-data: %s, client-key-data: %s, token: from-file",
                                       certificate, base64_of(pair.key)))));
    EXPECT(endpoint_equal(from_files, endpoint));
    EXPECT(loads(config(SERVER ", certificate-authority: client.crt", "token: other")));
    EXPECT(endpoint_same_server(from_files, endpoint) && !endpoint_equal(from_files, endpoint));
    EXPECT(loads(config(SERVER, "")) && !endpoint_same_server(from_files, endpoint));
    endpoint_free(from_files);
}

TEST(fields_that_kubectl_writes_as_unset_are_unset)
{
    EXPECT(loads(config(SERVER ", insecure-skip-tls-verify: false, certificate-authority: ''",
                        "exec: null, as: '', as-groups: [], as-user-extra: {}, tokenFile: ''")));
}

TEST(what_is_unsafe_or_unsupported_is_refused_by_name)
{
    static const char *const cases[][3] = {
        {SERVER ", insecure-skip-tls-verify: true", "", ":3: insecure-skip-tls-verify"},
        {"", "", ":3: server is missing"},
        {"server: 'http://192.0.2.1'", "", "beyond loopback"},
        {"server: 'http://127.0.0.1.test'", "", "beyond loopback"},
        {"server: 'http://127.0.0.1', proxy-url: 'http://proxy.test'", "", "in clear"},
        {"server: 'ftp://api.test'", "", "server must be a URL"},
        {"server: 'https://u:" SAMPLE_SECRET "@api.test'", "", "no user name"},
        {"server: 'https://api.test/?a'", "", "or query"},
        {SERVER ", tls-server-name: 'a/b'", "", "tls-server-name"},
        {SERVER ", proxy-url: 'socks4://proxy.test'", "", "proxy-url"},
        {SERVER ", certificate-authority: a, certificate-authority-data: YQ==", "",
         ":3: certificate-authority is given"},
        {SERVER ", certificate-authority-data: '?'", "", "not base64"},
        {SERVER ", certificate-authority-data: YQ==", "", "no PEM certificate"},
        {SERVER, "exec: {command: x}", ":4: exec is not supported"},
        {SERVER, "auth-provider: {name: x}", "auth-provider is not"},
        {SERVER, "password: " SAMPLE_SECRET, "password is not"},
        {SERVER, "username: admin, token: t", "username is given together with a token"},
        {SERVER, "as: admin", "impersonation"},
        {SERVER, "as-user-extra: {a: [b]}", "impersonation"},
        {SERVER, "token: 12345", "quote the value"},
        {SERVER, "token: \"" SAMPLE_SECRET "\\r\\nX: y\"", "no header can carry"},
        {SERVER, "tokenFile: " SAMPLE_TOKEN, ":4: tokenFile \"abcdef.[hidden]\": No such file"},
        {SERVER, "client-key: \"-----BEGIN\\n" SAMPLE_SECRET "\"", "client-key is not a path"},
        {SERVER, "client-key-data: YQ==", "given together"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_THAT(!loads(config(cases[i][0], cases[i][1])), "%s %s", cases[i][0], cases[i][1]);
        EXPECT_MENTION(problem.text, cases[i][2]);
        EXPECT(!strstr(problem.text, SAMPLE_SECRET));
    }
}

TEST(a_long_credential_given_as_a_path_is_not_repeated_and_the_cause_is_kept)
{
    EXPECT(!loads(config(SERVER, text_of("tokenFile: 'user:%s'", repeated(SAMPLE_SECRET "/", 60)))));
    EXPECT(!strstr(problem.text, SAMPLE_SECRET));
    EXPECT_MENTION(problem.text, ": No such file");
}

TEST(a_reference_that_is_missing_or_ambiguous_is_refused)
{
    static const char *const cases[][2] = {
        {"kind: Secret", "not a kubeconfig"},
        {"{\"type\": \"service_account\"}", "not a kubeconfig"},
        {"[1]", "expected keys and values"},
        {"kind: Config", "lists no clusters"},
        {"clusters: [{name: k}]", "use-context"},
        {"contexts: [{name: 1, context: {cluster: k}}]\nclusters: [{name: k}]", "use-context"},
        {"contexts: [{context: {namespace: n}}]\nclusters: [{name: k}]", "names no cluster"},
        {"contexts: [{name: ''}, {}]", "two entries"},
        {"current-context: c", "\"c\", which is not among the contexts"},
        {"current-context: c\ncontexts: [{name: c}, {name: c}]", "two entries"},
        {"current-context: c\ncontexts: [{name: c, context: {cluster: k}}]", "not among the clusters"},
        {"current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\nclusters: [{name: k}]",
         "not among the users"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT(!loads(cases[i][0]));
        EXPECT_MENTION(problem.text, cases[i][1]);
    }
}

TEST(a_key_must_be_its_certificates_own_and_neither_may_be_cut_short)
{
    struct pair pair = pair_create("P-256");
    const char *text = config(SERVER, "client-certificate: crt, client-key: key");
    const char *const cases[][3] = {
        {pair.certificate, pair_create("P-256").key, "does not match"},
        {pair.certificate, text_of("%.100s", pair.key), "no whole"},
        {text_of("%s%.100s", pair.certificate, pair.certificate), pair.key, "2 is damaged"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_write("crt", cases[i][0]);
        scratch_write("key", cases[i][1]);
        EXPECT(!loads(text));
        EXPECT_MENTION(problem.text, cases[i][2]);
    }
}

TEST(a_discovered_kubeconfig_can_name_no_file_proxy_or_plain_server)
{
    const char *file = scratch_write("readable", pair_create("P-256").certificate);
    const char *const cases[][3] = {
        {text_of(SERVER ", certificate-authority: '%s'", file), "", "local file"},
        {SERVER, text_of("tokenFile: '%s'", file), "local file"},
        {SERVER, text_of("client-certificate: '%s'", file), "local file"},
        {SERVER, text_of("client-key: '%s'", file), "local file"},
        {SERVER ", proxy-url: 'http://proxy.test'", "", "proxy-url is not allowed"},
        {"server: 'http://127.0.0.1'", "", "must be https://"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT(!loads_untrusted(config(cases[i][0], cases[i][1])));
        EXPECT_MENTION(problem.text, cases[i][2]);
    }
}

static const char *config_with_certificates(size_t authorities, size_t chain)
{
    struct pair pair = pair_create("P-256");
    return config(text_of(SERVER ", certificate-authority-data: %s",
                          base64_of(repeated(pair.certificate, authorities))),
                  text_of("client-certificate-data: %s, client-key-data: %s",
                          base64_of(repeated(pair.certificate, chain)), base64_of(pair.key)));
}

TEST(only_a_discovered_kubeconfig_is_limited_in_its_certificates)
{
    EXPECT_THAT(loads_untrusted(config_with_certificates(100, 10)), "%s", problem.text);
    EXPECT(!loads_untrusted(config_with_certificates(101, 1)));
    EXPECT_MENTION(problem.text, "limit of 100 certificates");
    EXPECT(!loads_untrusted(config_with_certificates(1, 11)));
    EXPECT_MENTION(problem.text, "limit of 10 certificates");
    EXPECT(loads(config_with_certificates(101, 11)));
}

TEST(a_kubeconfig_may_have_4_mib_and_not_a_byte_more)
{
    const char *text = config(SERVER, "");
    const char *full = text_of("%s%s", text, repeated(" ", 4 * MIB - strlen(text)));
    EXPECT(loads(full));
    EXPECT(!loads(text_of("%s ", full)) && problem.too_large);
}

TEST(outside_a_pod_there_is_no_cluster_to_be_in)
{
    unsetenv("KUBERNETES_SERVICE_HOST");
    EXPECT(!kubeconfig_in_cluster(NULL, &problem));
    EXPECT_MENTION(problem.text, "not a pod");
}

TEST(credentials_are_wiped_with_their_endpoint)
{
    heap_watch_for(SAMPLE_SECRET);
    scratch_write("token", SAMPLE_TOKEN "\n");
    EXPECT(loads(config(SERVER, "tokenFile: token")));
    EXPECT(loads(config(SERVER, "")));
    EXPECT_EQUAL(heap_unwiped_blocks(), 0);
}
