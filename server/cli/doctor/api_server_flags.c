/* Checks the API server's authentication and admission flags, where its pods show them. */
#include "server/cli/doctor/checks.h"

#include "auth/base/instant.h"
#include "auth/base/printable.h"

#define PODS "/api/v1/namespaces/kube-system/pods?labelSelector=component%3Dkube-apiserver"

/* All false matches kube-apiserver's defaults. */
struct api_server_settings {
    bool built_in;
    bool has_webhook;
    bool uncached;
    bool has_admission_file;
};

/* If word is the flag, sets value to what follows its "=", or to fallback where it has none. */
static bool match_flag(struct span word, const char *flag, struct span fallback, struct span *value)
{
    if (!span_take_prefix(&word, flag))
        return false;
    if (word.size == 0) {
        *value = fallback;
        return true;
    }
    if (!span_take_prefix(&word, "="))
        return false;
    *value = word;
    return true;
}

/* Each of Go's spellings of true starts with one of these characters, and no spelling of false does. */
static bool is_go_true(struct span value)
{
    return value.size > 0 && span_contains(SPAN("tT1"), value.data[0]);
}

static bool is_zero_duration(struct span value)
{
    int64_t duration;
    if (!duration_parse(value, &duration))
        return false;
    return duration == 0;
}

/* As in Go, the last of a repeated flag wins, and a bare boolean is true. */
static void read_command_line(const json_t *words, struct api_server_settings *settings)
{
    for (size_t i = 0; i < json_array_size(words); i++) {
        struct span word = json_span(json_array_get(words, i));
        struct span next = json_span(json_array_get(words, i + 1));
        struct span value;
        if (match_flag(word, "--enable-bootstrap-token-auth", SPAN("true"), &value))
            settings->built_in = is_go_true(value);
        else if (match_flag(word, "--authentication-token-webhook-config-file", next, &value))
            settings->has_webhook = value.size > 0;
        else if (match_flag(word, "--authentication-token-webhook-cache-ttl", next, &value))
            settings->uncached = is_zero_duration(value);
        else if (match_flag(word, "--admission-control-config-file", next, &value))
            settings->has_admission_file = value.size > 0;
    }
}

/* Returns false unless a container runs kube-apiserver directly. Flags in a shell script are not read. */
static bool read_pod_flags(const json_t *pod, struct api_server_settings *settings)
{
    const json_t *containers = json_member(json_member(pod, "spec"), "containers");
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *container = json_array_get(containers, i);
        struct span program = json_span(json_array_get(json_member(container, "command"), 0));
        if (span_take_suffix(&program, "kube-apiserver")) {
            read_command_line(json_member(container, "command"), settings);
            read_command_line(json_member(container, "args"), settings);
            return true;
        }
    }
    return false;
}

/* With the built-in off and no working webhook, no node can join. So turning it off is advised only where
 * this run has seen that the webhook can take over. */
static void report_built_in(struct report *report, const char *pod,
                            const struct api_server_settings *settings, bool webhook_can_take_over)
{
    const char *remedy =
        "Keep it on for now. The token webhook must first work on every API server, as doctor shows\n"
        "when given both kubeconfigs. The join gate applies policy with the built-in on.";
    if (webhook_can_take_over)
        remedy = "Once each API server's token webhook is bootgate, and doctor passes there with that file,\n"
                 "set --enable-bootstrap-token-auth=false.";

    if (!settings->built_in)
        report_ok(report, "built-in", "off in %s", pod);
    else if (report->gate == GATE_DENYING)
        report_ok(report, "built-in", "on in %s; the join gate applies policy", pod);
    else
        report_trouble(report, GRADE_WARN, "built-in", remedy,
                       "on in %s, so bootgate sees only what it refuses, and policy stops nothing", pod);
}

static void report_webhook_flags(struct report *report, const char *pod,
                                 const struct api_server_settings *settings)
{
    static const char add_webhook[] =
        "Give it the three --authentication-token-webhook flags that `bootgate init` prints.";
    bool gate_alone = settings->built_in && !settings->has_webhook && report->gate == GATE_DENYING;
    if (gate_alone)
        report_ok(report, "webhook flags", "%s calls no token webhook, and the join gate needs none", pod);
    else if (!settings->has_webhook && settings->built_in)
        report_trouble(report, GRADE_WARN, "webhook flags", add_webhook, "%s calls no token webhook", pod);
    else if (!settings->has_webhook)
        report_trouble(report, GRADE_FAIL, "webhook flags", add_webhook,
                       "%s calls no token webhook, so it accepts no bootstrap token", pod);
    else if (!settings->uncached)
        report_trouble(report, GRADE_WARN, "webhook flags",
                       "Set --authentication-token-webhook-cache-ttl=0s.",
                       "%s caches answers, so a deleted token keeps working and a refusal lasts", pod);
    else
        report_ok(report, "webhook flags", "%s calls a token webhook, with no cache", pod);
}

/* The dry run reached only one API server, and each of the others needs the flag too. */
static void report_admission_flag(struct report *report, const char *pod,
                                  const struct api_server_settings *settings)
{
    if (report->gate == GATE_UNKNOWN || report->gate == GATE_NOT_WIRED)
        return;
    if (settings->has_admission_file)
        report_ok(report, "gate flag", "%s has an admission file", pod);
    else
        report_trouble(report, GRADE_FAIL, "gate flag",
                       "Give it --admission-control-config-file, as `bootgate init` prints.",
                       "%s has no admission file, so it can't call the join gate", pod);
}

static void report_flags_unknown(struct report *report, const char *cause)
{
    report_trouble(
        report, GRADE_UNKNOWN, "built-in",
        "Read the API server's flags. While --enable-bootstrap-token-auth is on, policy takes effect\n"
        "only through the join gate.",
        "%s", cause);
}

static bool every_pod_has_webhook(const json_t *pods)
{
    for (size_t i = 0; i < json_array_size(pods); i++) {
        struct api_server_settings settings = {0};
        if (!read_pod_flags(json_array_get(pods, i), &settings))
            return false;
        if (!settings.has_webhook)
            return false;
    }
    return true;
}

void check_api_server_flags(struct report *report, struct client *client)
{
    struct problem problem;
    bool answered = client_request(client, PODS, NULL, &problem);
    if (!answered || client->status != 200) {
        report_flags_unknown(report,
                             "this kubeconfig can't list the API server's pods, as an administrator's can");
        return;
    }
    const json_t *pods = json_member(client->json.root, "items");
    bool nothing_failed = report->counts[GRADE_FAIL] == 0;
    bool webhook_can_take_over = nothing_failed && report->webhook_can_grant && every_pod_has_webhook(pods);
    bool seen = false;
    for (size_t i = 0; i < json_array_size(pods); i++) {
        const json_t *pod = json_array_get(pods, i);
        struct api_server_settings settings = {0};
        if (read_pod_flags(pod, &settings)) {
            seen = true;
            struct excerpt name = excerpt_of(json_text(json_member(pod, "metadata"), "name"));
            report_built_in(report, name.text, &settings, webhook_can_take_over);
            report_webhook_flags(report, name.text, &settings);
            report_admission_flag(report, name.text, &settings);
        }
    }
    if (!seen)
        report_flags_unknown(report, "no pod in kube-system shows the API server's flags");
}
