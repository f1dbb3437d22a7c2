#include "server/log/audit_line.h"

#include <jansson.h>

const char *gate_answer_name(enum reason reason)
{
    if (reason == REASON_OK)
        return "admit";
    return "deny";
}

static json_t *true_or_absent(bool flag)
{
    if (flag)
        return json_true();
    return NULL;
}

struct span audit_line_write(const struct decision *decision, const char *replica,
                             char space[AUDIT_LINE_SIZE])
{
    const struct reason_info *reason = reason_info(decision->reason);
    const char *answer = answer_name(reason->answer);
    if (decision->from_gate)
        answer = gate_answer_name(decision->reason);
    struct token_id_text id_text;
    const char *id = NULL;
    if (decision->id != 0) {
        id_text = token_id_format(decision->id);
        id = id_text.text;
    }

    /* A star leaves the key out where its value is NULL. */
    // clang-format off
    json_t *object = json_pack("{ss ss ss* ss ss ss* ss* ss ss ss so* so* so*}",
        "time", instant_format_millis(decision->time).text,
        "cluster", decision->cluster,
        "tokenID", id,
        "answer", answer,
        "reason", reason->name,
        "node", decision->node,
        "cause", decision->cause,
        "caller", decision->caller,
        "peer", decision->peer,
        "replica", replica,
        "dryRun", true_or_absent(decision->dry_run),
        "observe", true_or_absent(decision->observed),
        "held", true_or_absent(decision->held));
    // clang-format on
    size_t size = json_dumpb(object, space, AUDIT_LINE_SIZE, JSON_COMPACT);
    json_decref(object);
    if (size == 0 || size >= AUDIT_LINE_SIZE)
        return (struct span){0};
    space[size] = '\n';
    return (struct span){space, size + 1};
}
