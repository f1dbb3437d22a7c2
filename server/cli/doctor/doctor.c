/* `bootgate doctor`: calls bootgate as an API server would, and a cluster as bootgate would. */
#include "auth/base/instant.h"
#include "cache/kube/kubeconfig.h"
#include "server/cli/doctor/checks.h"
#include "server/command.h"

#include <stdio.h>

#define DEFAULT_WAIT "45s"

enum {
    FLAG_WEBHOOK,
    FLAG_CLUSTER,
    FLAG_DIR,
    FLAG_WAIT,
};

static const struct flag flags[] = {
    [FLAG_WEBHOOK] = {.name = "webhook-kubeconfig",
                      .value = "FILE",
                      .help = "call bootgate as the API server with this file would"},
    [FLAG_CLUSTER] = {.name = "kubeconfig",
                      .value = "FILE",
                      .help = "call a cluster as bootgate with this file would"},
    [FLAG_DIR] = {.name = "dir",
                  .value = "DIR",
                  .help =
                      "the folder from `bootgate init`, to also check the server's files as the operator"},
    [FLAG_WAIT] = {.name = "wait",
                   .value = "DURATION",
                   .help = "how long to wait for a bootgate that is starting; default " DEFAULT_WAIT},
};

/* The caller frees the result. It is NULL where the fault has been reported. */
static struct endpoint *begin_section(struct report *report, const char *title, const char *kubeconfig)
{
    report_heading("%s, with %s", title, kubeconfig);
    struct problem problem;
    struct endpoint *endpoint = kubeconfig_load(NULL, kubeconfig, &problem);
    if (!endpoint)
        report_trouble(report, GRADE_FAIL, "kubeconfig",
                       "Correct it. The files that it names are looked for from its own folder.", "%s",
                       problem.text);
    return endpoint;
}

static void check_as_api_server(struct report *report, const char *kubeconfig, const char *init_folder,
                                int64_t patience)
{
    struct endpoint *endpoint = begin_section(report, "As the API server", kubeconfig);
    if (endpoint)
        check_webhook(report, endpoint, init_folder, patience);
    endpoint_free(endpoint);
    puts("");
}

static void check_as_bootgate(struct report *report, const char *kubeconfig)
{
    struct endpoint *endpoint = begin_section(report, "As bootgate", kubeconfig);
    if (endpoint)
        check_cluster(report, endpoint);
    endpoint_free(endpoint);
    puts("");
}

static enum outcome run_doctor(const struct arguments *arguments, struct problem *problem)
{
    const char *webhook = argument(arguments, FLAG_WEBHOOK);
    const char *cluster = argument(arguments, FLAG_CLUSTER);
    const char *init_folder = argument(arguments, FLAG_DIR);
    if (init_folder && !webhook) {
        problem_set(problem, "--dir needs --webhook-kubeconfig, which says where bootgate is");
        return OUTCOME_USAGE;
    }
    if (!webhook && !cluster) {
        problem_set(problem, "give --webhook-kubeconfig, --kubeconfig or both");
        return OUTCOME_USAGE;
    }
    const char *wait = argument(arguments, FLAG_WAIT);
    if (!wait)
        wait = DEFAULT_WAIT;
    int64_t patience;
    bool parsed = duration_parse(span_of(wait), &patience);
    if (!parsed || patience < 0 || patience > HOUR) {
        problem_set(problem, "--wait: expected a duration from 0s to 1h, such as 30s");
        return OUTCOME_USAGE;
    }
    /* A check can wait for a timeout, so show the earlier ones meanwhile. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    struct report report = {0};
    if (webhook)
        check_as_api_server(&report, webhook, init_folder, patience);
    if (cluster)
        check_as_bootgate(&report, cluster);
    printf("passed: %u, failed: %u, warnings: %u, unknown: %u\n", report.counts[GRADE_OK],
           report.counts[GRADE_FAIL], report.counts[GRADE_WARN], report.counts[GRADE_UNKNOWN]);
    if (report.counts[GRADE_FAIL] > 0)
        return OUTCOME_FAILED;
    return OUTCOME_OK;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "Check an installation and say what to fix",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .run = run_doctor,
};
