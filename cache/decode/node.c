#include "cache/decode/node.h"

#include "cache/decode/secret_object.h"

#define CONTROL_PLANE_LABEL "node-role.kubernetes.io/control-plane"
#define OLD_CONTROL_PLANE_LABEL "node-role.kubernetes.io/master"

/* A proxy or a wrong path prefix answers 404 too. Believing that would make every name free. */
static bool status_says_node_is_absent(const json_t *status, struct span name)
{
    const json_t *details = json_member(status, "details");
    if (!object_is_core(status, "Status"))
        return false;
    if (!span_is(json_text(status, "reason"), "NotFound"))
        return false;
    if (json_text(details, "group").size > 0)
        return false;
    if (!span_is(json_text(details, "kind"), "nodes"))
        return false;
    return span_equal(json_text(details, "name"), name);
}

static bool read_node_role(const json_t *metadata, struct node *node, struct problem *problem)
{
    const json_t *labels = json_member(metadata, "labels");
    if (labels && !json_is_object(labels))
        return problem_set(problem, "the Node's labels are not a mapping");
    if (json_object_get(labels, CONTROL_PLANE_LABEL))
        node->control_plane = true;
    if (json_object_get(labels, OLD_CONTROL_PLANE_LABEL))
        node->control_plane = true;
    return true;
}

/* A Node that has only just been made has no conditions, and is not Ready. */
static bool read_node_readiness(const json_t *status, struct node *node, struct problem *problem)
{
    if (status && !json_is_object(status))
        return problem_set(problem, "the Node's status is not a mapping");
    const json_t *conditions = json_member(status, "conditions");
    if (conditions && !json_is_array(conditions))
        return problem_set(problem, "the Node's conditions are not a list");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *condition = json_array_get(conditions, i);
        if (!span_is(json_text(condition, "type"), "Ready"))
            continue;
        if (!json_is_string(json_member(condition, "status")))
            return problem_set(problem, "the Node's Ready condition has no status");
        if (span_is(json_text(condition, "status"), "True"))
            node->ready = true;
    }
    return true;
}

static bool read_node_object(const json_t *object, struct span name, struct node *node,
                             struct problem *problem)
{
    if (!object_is_core(object, "Node"))
        return problem_set(problem, "the reply is not a v1 Node");
    if (!span_equal(object_metadata(object, "name"), name))
        return problem_set(problem, "the reply is for another Node than the one asked for");
    if (!instant_parse(object_metadata(object, "creationTimestamp"), &node->created))
        return problem_set(problem, "the Node's creationTimestamp is not an RFC 3339 time");
    if (!read_node_role(json_member(object, "metadata"), node, problem))
        return false;
    return read_node_readiness(json_member(object, "status"), node, problem);
}

struct node node_decode(long status, const json_t *body, struct span name, struct problem *problem)
{
    const struct node unreadable = {.outcome = NODE_UNREADABLE};
    if (status == 404 && status_says_node_is_absent(body, name))
        return (struct node){.outcome = NODE_NOT_FOUND};
    if (status != 200) {
        problem_set(problem,
                    "status %ld, and not the API server's own word that the Node is absent; check the server "
                    "URL, its path prefix and any proxy",
                    status);
        return unreadable;
    }
    struct node node = {.outcome = NODE_FOUND};
    if (!read_node_object(body, name, &node, problem))
        return unreadable;
    return node;
}
