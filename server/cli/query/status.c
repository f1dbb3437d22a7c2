/* `bootgate status`: a row for each cluster on each replica. */
#include "auth/base/instant.h"
#include "server/cli/query/replicas.h"

#include <stdio.h>

#define ROW "%-28s %-11s %7s %8s %8s  %-16s%s%s\n"

static struct time_text format_count(const json_t *item, const char *key)
{
    struct time_text number;
    (void)snprintf(number.text, sizeof number.text, "%.0f", json_number_value(json_member(item, key)));
    return number;
}

static void print_status_row(const struct replica *replica)
{
    const json_t *item = replica->item;
    const json_t *age = json_member(item, "contactAgeSeconds");
    double seconds = json_number_value(age);
    bool has_age = age && seconds >= 0 && seconds < INT32_MAX;
    printf(ROW, printable_member(item, "name").text, printable_member(item, "state").text,
           format_count(item, "tokens").text, format_count(item, "neverExpiring").text,
           has_age ? duration_format((int64_t)seconds * SECOND).text : "never",
           printable_member(replica_reply(replica), "replica").text, json_member(item, "cause") ? " " : "",
           printable_member(item, "cause").text);
}

/* Numbers were parsed as reals, and scripts expect counts. */
static bool print_status_json(const struct replica *replica, bool is_first)
{
    json_t *item = json_deep_copy(replica->item);
    bool ok = json_object_set(item, "replica", json_member(replica_reply(replica), "replica")) == 0;
    const char *key;
    json_t *value;
    json_object_foreach(item, key, value) {
        double number = json_real_value(value);
        if (!json_is_real(value) || number < 0 || number >= INT32_MAX)
            continue;
        if (json_object_set_new(item, key, json_integer((json_int_t)number)) != 0)
            ok = false;
    }
    if (ok)
        ok = print_json_item(item, is_first);
    json_decref(item);
    return ok;
}

static bool print_cluster(struct replicas *replicas)
{
    bool is_first = replicas->rows == 0;
    if (is_first && !replicas->as_json)
        printf(ROW, "CLUSTER", "STATE", "TOKENS", "FOREVER", "CONTACT", "REPLICA", " ", "CAUSE");
    for (size_t i = 0; i < replicas->count; i++) {
        const struct replica *replica = &replicas->all[i];
        if (!replica->item)
            continue;
        if (!replicas->as_json)
            print_status_row(replica);
        else if (!print_status_json(replica, is_first))
            return false;
        is_first = false;
    }
    return true;
}

static bool query_status(struct replicas *replicas, const char *path, const struct arguments *arguments)
{
    (void)arguments;
    if (!replicas_each(replicas, path, "name", print_cluster))
        return false;
    replicas_end_list(replicas, "No clusters.");
    for (size_t i = 0; i < replicas->count; i++) {
        const json_t *reply = replica_reply(&replicas->all[i]);
        if (json_member(reply, "discoveryFault"))
            (void)fprintf(stderr, "Discovery is not live on %s, so clusters may be missing: %s\n",
                          printable_member(reply, "replica").text,
                          printable_member(reply, "discoveryFault").text);
    }
    return true;
}

static enum outcome run_status(const struct arguments *arguments, struct problem *problem)
{
    return replicas_run(arguments, query_status, problem);
}

const struct command status_command = {
    .name = "status",
    .operands = "",
    .summary = "Show each cluster's cache on a running server",
    .flags = query_flags,
    .flag_count = QUERY_FLAG_COUNT,
    .run = run_status,
};
