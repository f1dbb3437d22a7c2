#include "server/cli/query/output.h"

#include "auth/base/printable.h"
#include "cache/clock.h"
#include "cache/store/cluster.h"

#include <stdio.h>

/* A double holds every integer up to this. */
#define LARGEST_COUNT 0x1p53

struct printable_text printable_value(const json_t *value)
{
    struct printable_text shown;
    printable_write(shown.text, sizeof shown.text, json_span(value), CONCEAL_TOKENS);
    return shown;
}

struct printable_text printable_member(const json_t *object, const char *key)
{
    return printable_value(json_member(object, key));
}

struct printable_text printable_cluster(const json_t *object, const char *key)
{
    struct span name = json_text(object, key);
    if (!cluster_name_valid(name))
        return printable_member(object, key);
    struct printable_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "%s", name.data);
    return shown;
}

struct instant time_member(const json_t *object, const char *key)
{
    struct instant time;
    if (!instant_parse(json_text(object, key), &time))
        return (struct instant){0};
    return time;
}

static json_int_t count_value(const json_t *value)
{
    double number = json_number_value(value);
    if (number < 0 || number > LARGEST_COUNT)
        return 0;
    return (json_int_t)number;
}

json_int_t count_member(const json_t *object, const char *key)
{
    return count_value(json_member(object, key));
}

void print_time(const json_t *object, const char *key)
{
    (void)fputs(printable_member(object, key).text, stdout);
    struct instant time = time_member(object, key);
    if (time.micros == 0)
        return;
    int64_t age = clock_wall().micros - time.micros;
    if (age >= 0)
        printf(" (%s ago)", duration_format(age).text);
    else
        printf(" (in %s)", duration_format(-age).text);
}

/* The parser reads every number as a real, but a server sends only counts, and scripts expect integers. */
static bool restore_integers(json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (!json_is_real(value))
            continue;
        if (json_object_set_new(object, key, json_integer(count_value(value))) != 0)
            return false;
    }
    return true;
}

/* Appends to the list the members of an object, or the elements of an array. */
static bool append_children(json_t *list, json_t *parent)
{
    if (json_is_array(parent))
        return json_array_extend(list, parent) == 0;
    const char *key;
    json_t *value;
    json_object_foreach(parent, key, value) {
        if (json_array_append(list, value) != 0)
            return false;
    }
    return true;
}

bool print_json(const json_t *value, size_t flags)
{
    bool ok = false;
    json_t *all = json_pack("[o]", json_deep_copy(value));
    if (!all)
        return false;
    for (size_t i = 0; i < json_array_size(all); i++) {
        if (!restore_integers(json_array_get(all, i)))
            goto out;
        if (!append_children(all, json_array_get(all, i)))
            goto out;
    }
    /* A failed write is reported when standard output is flushed. */
    ok = json_dumpf(json_array_get(all, 0), stdout, flags | JSON_ENSURE_ASCII) == 0;
    if (ferror(stdout))
        ok = true;
out:
    json_decref(all);
    return ok;
}
