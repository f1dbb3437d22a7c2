/* `bootgate doctor`: calls bootgate as an API server would, and a cluster as bootgate would. */
#include "cache/kube/kubeconfig.h"
#include "server/cli/doctor/checks.h"
#include "server/command.h"

#include <stdio.h>

enum {
    FLAG_WEBHOOK,
    FLAG_CLUSTER,
};

static const struct flag flags[] = {
    [FLAG_WEBHOOK] = {.name = "webhook-kubeconfig",
                      .value = "FILE",
                      .help = "call bootgate as the API server with this file would"},
    [FLAG_CLUSTER] = {.name = "kubeconfig",
                      .value = "FILE",
                      .help = "call a cluster as bootgate with this file would"},
};

static void check_kubeconfig(struct report *report, const char *title, const char *path,
                             void (*check)(struct report *, const struct endpoint *))
{
    if (!path)
        return;
    report_heading("%s, with %s", title, path);
    struct problem problem;
    struct endpoint *endpoint = kubeconfig_load(NULL, path, &problem);
    if (endpoint)
        check(report, endpoint);
    else
        report_trouble(report, GRADE_FAIL, "kubeconfig",
                       "Correct it. The files that it names are looked for from its own folder.", "%s",
                       problem.text);
    endpoint_free(endpoint);
    puts("");
}

static enum outcome run_doctor(const struct arguments *arguments, struct problem *problem)
{
    if (arguments->given_count == 0) {
        problem_set(problem, "give --webhook-kubeconfig, --kubeconfig or both");
        return OUTCOME_USAGE;
    }
    /* A check can wait for a timeout, so show the earlier ones meanwhile. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    struct report report = {0};
    check_kubeconfig(&report, "As the API server", argument(arguments, FLAG_WEBHOOK), check_webhook);
    check_kubeconfig(&report, "As bootgate", argument(arguments, FLAG_CLUSTER), check_cluster);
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
