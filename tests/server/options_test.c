#include "server/options.h"

#include "support/sample.h"
#include "support/suite.h"

#define TLS "--tls-cert-file a --tls-private-key-file b --client-ca-file c "

static struct arguments arguments;
static struct serve_options options;
static struct problem problem;

static bool reads(const char *line)
{
    static char *words[32];
    int count = 0;
    char *rest = (char *)text_of("serve %s", line);
    while ((words[count] = strsep(&rest, " ")))
        count++;
    arguments_free(&arguments);
    return arguments_parse(&arguments, &serve_command, count, words, &problem) &&
           serve_options_read(&arguments, &options, &problem);
}

TEST(the_defaults_are_loopback_and_30_seconds)
{
    EXPECT(reads("--tokens a"));
    EXPECT_TEXT(address_format(&options.listen.any).text, "127.0.0.1:8080");
    EXPECT(options.max_wait == 5 * SECOND);
    EXPECT(options.max_staleness == 30 * SECOND && options.shutdown_delay == 0 && options.threads >= 1);
    EXPECT(!options.has_tls && !options.has_metrics_listen);
}

TEST(values_at_their_limits_are_taken)
{
    EXPECT(reads(
        TLS "--listen=[::]:8443 --max-staleness 2s --threads 64 --shutdown-delay 1h --deny-callers d "
            "--discover kamaji --discover secrets --discover-selector a=b --metrics-listen :9 --observe"));
    EXPECT(options.max_staleness == 2 * SECOND && options.threads == 64 && options.shutdown_delay == HOUR);
    EXPECT(options.has_tls && options.has_metrics_listen && argument(&arguments, FLAG_OBSERVE));
}

TEST(a_size_is_spelled_as_in_kubernetes)
{
    static const struct {
        const char *text;
        size_t bytes;
    } cases[] = {{"64Mi", 64 * MIB},   {"1.5Gi", 1536 * MIB}, {"1G", 1000000000},      {"1e9", 1000000000},
                 {"129E6", 129000000}, {"70000k", 70000000},  {"134217728", 128 * MIB}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_THAT(reads(text_of("--tokens a --max-memory %s", cases[i].text)), "%s", cases[i].text);
        EXPECT_EQUAL(options.max_memory, cases[i].bytes);
    }
}

TEST(a_source_is_named_before_its_first_equals_sign_unless_a_slash_comes_first)
{
    static const char *const cases[][3] = {{"--tokens a.yaml", "default", "a.yaml"},
                                           {"--kubeconfig prod:east=a=b", "prod:east", "a=b"},
                                           {"--tokens ./a=b", "default", "./a=b"},
                                           {"--in-cluster", "default", ""},
                                           {"--in-cluster=east", "east", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct named_source source;
        EXPECT(reads(cases[i][0]) && named_source_read(&arguments.given[0], &source, &problem));
        EXPECT_TEXT(source.name, cases[i][1]);
        EXPECT_TEXT(source.path, cases[i][2]);
    }
}

TEST(a_usage_error_names_the_flag_and_never_repeats_a_secret)
{
    static const char *const cases[][2] = {
        {"--observe", "give a source"},
        {"--tokens", "--tokens needs a value"},
        {"--tokens east=", "--tokens: the path is empty"},
        {"--tokens _=a", "--tokens: a name is"},
        {"--tokens a --in-cluster", "two flags name the cluster \"default\""},
        {"--tokens a " SAMPLE_TOKEN, "takes only flags"},
        {"--secret=" SAMPLE_SECRET, "unknown flag --secret"},
        {"-x", "unknown flag -x"},
        {"--observe=" SAMPLE_SECRET, "--observe takes no value"},
        {"--policy a --policy b", "--policy is given twice"},
        {"--policy=", "--policy: the value is empty"},
        {"--listen 0.0.0.0:80 --tokens a", "needs mutual TLS"},
        {"--listen :80 --tokens a", "needs mutual TLS"},
        {"--tls-cert-file a --tls-private-key-file b --tokens a", "or none"},
        {"--client-ca-file a --tokens a", "or none"},
        {"--deny-callers a --tokens a", "--deny-callers needs mutual TLS"},
        {"--metrics-listen 9090", "--metrics-listen: expected HOST:PORT"},
        {"--max-staleness 1.999999s", "--max-staleness: expected a duration from 2s"},
        {"--max-wait 20.001s", "--max-wait: expected a duration from 0s to 20s"},
        {"--max-staleness 30", "--max-staleness: "},
        {"--shutdown-delay 1h1us", "--shutdown-delay: "},
        {"--max-memory=67108863", "--max-memory: too small to run in; give at least 64Mi"},
        {"--max-memory=512m", "--max-memory: too small"},
        {"--max-memory=-1Gi", "--max-memory: too small"},
        {"--max-memory=512MB", "--max-memory: expected a size"},
        {"--max-memory=Gi", "--max-memory: expected a size"},
        {"--max-memory=0x10000000", "--max-memory: expected a size"},
        {"--max-memory=nan", "--max-memory: expected a size"},
        {"--max-memory=1e999", "--max-memory: more than"},
        {"--threads 0", "--threads: "},
        {"--threads 65", "--threads: "},
        {"--discover other", "--discover: expected cluster-api"},
        {"--discover kamaji --discover kamaji", "given twice"},
        {"--discover-key a --tokens a", "--discover-key: it needs --discover"},
        {"--discover kamaji --discover-namespace a/b", "--discover-namespace: "},
        {"--discover kamaji --discover-selector=", "the selector is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_THAT(!reads(cases[i][0]), "%s", cases[i][0]);
        EXPECT_MENTION(problem.text, cases[i][1]);
        EXPECT(!strstr(problem.text, SAMPLE_SECRET));
    }
}

TEST(a_flag_that_only_starts_like_one_of_ours_is_unknown)
{
    EXPECT(!reads("--token " SAMPLE_TOKEN));
    EXPECT_MENTION(problem.text, "unknown flag --token");
}
