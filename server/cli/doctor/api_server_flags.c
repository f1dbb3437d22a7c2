#include "server/cli/doctor/checks.h"

#include "auth/base/instant.h"
#include "auth/base/printable.h"

#define PODS "/api/v1/namespaces/kube-system/pods?labelSelector=component%3Dkube-apiserver"

/* Zeroed, these are kube-apiserver's defaults. */
struct settings {
    bool built_in;
    bool has_webhook;
    bool uncached;
};

/* A value follows "=", or is the next word. */
static bool flag_value(struct span word, struct span next, const char *flag, struct span *value)
{
    if (!span_take_prefix(&word, flag) || (word.size > 0 && word.data[0] != '='))
        return false;
    *value = span_take_prefix(&word, "=") ? word : next;
    return true;
}

/* As in Go, the last of a repeated flag wins, and a bare boolean is true. */
static void read_words(const json_t *words, struct settings *settings)
{
    for (size_t i = 0; i < json_array_size(words); i++) {
        struct span word = json_span(json_array_get(words, i));
        struct span next = json_span(json_array_get(words, i + 1));
        struct span value;
        int64_t ttl = 0;
        if (flag_value(word, SPAN("true"), "--enable-bootstrap-token-auth", &value))
            settings->built_in = value.size > 0 && span_contains(SPAN("tT1"), value.data[0]);
        else if (flag_value(word, next, "--authentication-token-webhook-config-file", &value))
            settings->has_webhook = value.size > 0;
        else if (flag_value(word, next, "--authentication-token-webhook-cache-ttl", &value))
            settings->uncached = duration_parse(value, &ttl) && ttl == 0;
    }
}

/* False where the flags are out of sight, as they are inside a shell's command. */
static bool read_pod(const json_t *pod, struct settings *settings)
{
    const json_t *containers = json_member(json_member(pod, "spec"), "containers");
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *container = json_array_get(containers, i);
        struct span program = json_span(json_array_get(json_member(container, "command"), 0));
        if (span_take_suffix(&program, "kube-apiserver")) {
            read_words(json_member(container, "command"), settings);
            read_words(json_member(container, "args"), settings);
            return true;
        }
    }
    return false;
}

static void report_pod(struct report *report, const char *pod, const struct settings *settings)
{
    static const char add_webhook[] = "Give it the flags that `bootgate init` prints.";
    if (settings->built_in)
        report_trouble(report, GRADE_WARN, "built-in",
                       "Once the webhook works on every API server, set --enable-bootstrap-token-auth=false.",
                       "on in %s, so bootgate sees only what it refuses, and policy stops nothing", pod);
    else
        report_ok(report, "built-in", "off in %s", pod);

    if (!settings->has_webhook)
        report_trouble(report, settings->built_in ? GRADE_WARN : GRADE_FAIL, "webhook flags", add_webhook,
                       "%s calls no token webhook%s", pod,
                       settings->built_in ? "" : ", so it accepts no bootstrap token");
    else if (!settings->uncached)
        report_trouble(report, GRADE_WARN, "webhook flags",
                       "Set --authentication-token-webhook-cache-ttl=0s.",
                       "%s caches answers, so a deleted token keeps working and a refusal lasts", pod);
    else
        report_ok(report, "webhook flags", "%s calls a token webhook, with no cache", pod);
}

void check_api_server_flags(struct report *report, struct client *client)
{
    struct problem problem;
    bool listed = client_request(client, PODS, NULL, &problem) && client->status == 200;
    const json_t *pods = listed ? json_member(client->json.root, "items") : NULL;
    bool seen = false;
    for (size_t i = 0; i < json_array_size(pods); i++) {
        const json_t *pod = json_array_get(pods, i);
        struct settings settings = {0};
        if (read_pod(pod, &settings)) {
            seen = true;
            report_pod(report, excerpt_of(json_text(json_member(pod, "metadata"), "name")).text, &settings);
        }
    }
    if (!seen)
        report_trouble(
            report, GRADE_UNKNOWN, "built-in",
            "Check that the API server has --enable-bootstrap-token-auth=false, or policy stops nothing.",
            "%s",
            listed ? "no pod in kube-system shows the API server's flags"
                   : "this kubeconfig can't list the API server's pods, as an administrator's can");
}
