/* Kubeconfigs, both as an operator's file and as a tenant's Secret. Nothing is ever connected to. */
#include "cache/kube/kubeconfig.h"

#include "fuzz.h"

#define CONFIG "config"

typedef bool file_reader(struct file_set *files, const char *path, struct buffer *out,
                         struct problem *problem);
file_reader read_config __asm__("__wrap_file_read");
file_reader read_named_file __asm__("__wrap_file_read_unnamed");
file_reader read_real_file __asm__("__real_file_read_unnamed");

static struct span config;
static unsigned reads;

bool read_config(struct file_set *files, const char *path, struct buffer *out, struct problem *problem)
{
    (void)files, (void)problem;
    REQUIRE(reads++ == 0 && strcmp(path, CONFIG) == 0);
    buffer_append_span(out, config);
    return true;
}

/* Only the four files that tests/fuzz/run makes in the working folder exist, whatever the input names. */
bool read_named_file(struct file_set *files, const char *path, struct buffer *out, struct problem *problem)
{
    static const char *const known[] = {"ca.crt", "client.crt", "client.key", "token"};
    reads++;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(path, known[i]) == 0)
            return read_real_file(files, known[i], out, problem);
    return problem_set(problem, "No such file or directory");
}

static void require_safe(const struct endpoint *endpoint)
{
    struct span url = buffer_span(&endpoint->base_url);
    REQUIRE(span_take_prefix(&url, endpoint->is_https ? "https://" : "http://"));
    REQUIRE(endpoint->is_https || (endpoint->chosen_proxy.size == 0 &&
                                   (span_take_prefix(&url, "127.") || span_take_prefix(&url, "[::1]:") ||
                                    strncasecmp(url.data, "localhost:", 10) == 0)));
    REQUIRE(!strpbrk(url.data, "?# \r\n"));
    REQUIRE((endpoint->certificate.size > 0) == (endpoint->key.size > 0));
    for (const struct curl_slist *header = endpoint->headers; header; header = header->next)
        REQUIRE(!strpbrk(header->data, "\r\n"));
}

void fuzz_one(struct span input)
{
    struct problem problem = {0};
    config = input;
    reads = 0;
    struct endpoint *trusted = kubeconfig_load(NULL, CONFIG, &problem);
    if (trusted)
        require_safe(trusted);
    else
        require_explained(&problem, input);

    reads = 0;
    struct endpoint *untrusted = kubeconfig_parse_untrusted(input, &problem);
    REQUIRE(reads == 0);
    if (untrusted)
        REQUIRE(untrusted->is_https && untrusted->proxy.size == 0 && trusted &&
                endpoint_equal(trusted, untrusted));
    else
        require_explained(&problem, input);
    endpoint_free(trusted);
    endpoint_free(untrusted);
}
