/* The 404 for a cluster that nobody has named: which one may be meant, and what discovery looks for. */
#include "auth/base/printable.h"
#include "cache/sources/preset.h"
#include "server/api/api.h"

#include <string.h>
#include <strings.h>

enum {
    MOST_NEAR_NAMES = 5
};

/* Whether they are equal but for case, and for one character added, left out, changed or swapped. */
static bool within_one_slip(const char *a, const char *b)
{
    while (*a != '\0' && strncasecmp(a, b, 1) == 0) {
        a++;
        b++;
    }
    if (*a == '\0' || *b == '\0')
        return strlen(a) + strlen(b) <= 1;
    if (strcasecmp(a + 1, b) == 0)
        return true;
    if (strcasecmp(a, b + 1) == 0)
        return true;
    if (strcasecmp(a + 1, b + 1) == 0)
        return true;
    if (strncasecmp(a + 1, b, 1) != 0 || strncasecmp(a, b + 1, 1) != 0)
        return false;
    return strcasecmp(a + 2, b + 2) == 0;
}

static const char *without_namespace(const char *name)
{
    const char *colon = strchr(name, ':');
    if (!colon)
        return name;
    return colon + 1;
}

/* Nearest first. */
enum nearness {
    NEAR_BUT_FOR_CASE_OR_NAMESPACE,
    NEAR_BUT_FOR_A_SLIP,
    NOT_NEAR,
};

static enum nearness nearness_of(const char *asked, const char *known)
{
    if (strcasecmp(without_namespace(asked), without_namespace(known)) == 0)
        return NEAR_BUT_FOR_CASE_OR_NAMESPACE;
    if (within_one_slip(asked, known))
        return NEAR_BUT_FOR_A_SLIP;
    if (within_one_slip(asked, without_namespace(known)))
        return NEAR_BUT_FOR_A_SLIP;
    return NOT_NEAR;
}

/* False when memory has run out. */
static bool append_near_names(struct buffer *message, struct registry *registry, const char *name)
{
    struct cluster_list list;
    if (!registry_list(registry, &list))
        return false;
    const char *separator = "; near names: ";
    size_t shown = 0;
    for (enum nearness nearness = 0; nearness < NOT_NEAR; nearness++) {
        for (size_t i = 0; i < list.count && shown < MOST_NEAR_NAMES; i++) {
            if (nearness_of(name, list.items[i]->name) != nearness)
                continue;
            buffer_printf(message, "%s%s", separator, list.items[i]->name);
            separator = ", ";
            shown++;
        }
    }
    cluster_list_free(&list);
    return true;
}

static void append_wanted_secret(struct buffer *message, const struct discovery_options *options,
                                 const char *name)
{
    const struct preset *preset = options->preset;
    const char *tenant = without_namespace(name);
    buffer_printf(message, ". --discover %s ", preset->name);
    if (tenant == name)
        buffer_printf(message, "names a cluster NAMESPACE:%s, and wants in that namespace", name);
    else
        buffer_printf(message, "wants in the namespace %.*s", (int)(tenant - 1 - name), name);

    const char *label_value = preset->label_value;
    if (!label_value)
        label_value = tenant;
    buffer_printf(message, " a Secret named %s%s, with the label %s=%s and the key ", tenant,
                  preset->name_suffix, preset->label, label_value);
    if (options->key)
        buffer_append_text(message, options->key);
    else if (preset->keys[1])
        buffer_printf(message, "%s or %s", preset->keys[0], preset->keys[1]);
    else
        buffer_append_text(message, preset->keys[0]);

    if (options->namespace)
        buffer_append_text(message, ", within --discover-namespace");
    if (options->selector)
        buffer_append_text(message, ", matching --discover-selector");
}

void refuse_unknown_cluster(struct api *api, struct exchange *exchange, const char *name)
{
    /* A name that no cluster has could be a token, pasted into the wrong place. */
    char shown[CLUSTER_NAME_LONGEST + sizeof "..."];
    printable_write(shown, sizeof shown, span_of(name), CONCEAL_TOKENS_AND_NAMES);
    struct buffer message = buffer_with_limit(64 * KIB);
    buffer_printf(&message, "no cluster is named \"%s\"", shown);

    /* No tenant may learn of another, and a search of the whole fleet must not hold up reviews. */
    bool complete = true;
    if (exchange->caller->identity.role == ROLE_OPERATOR && exchange->is_slow)
        complete = append_near_names(&message, &api->fleet->registry, name);
    buffer_append_text(&message, "; `bootgate status` lists them");
    for (size_t i = 0; i < api->fleet->discovery_count; i++)
        append_wanted_secret(&message, &api->discoveries[i], shown);

    if (complete && buffer_ok(&message))
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "%s", buffer_text(&message));
    else
        exchange_refuse_no_memory(exchange);
    buffer_free(&message);
}
