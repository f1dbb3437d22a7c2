/* One line of the audit log: a review's answer, or the join gate's. Any thread may call these. */
#pragma once

#include "auth/base/instant.h"
#include "auth/reason.h"
#include "auth/token.h"

enum {
    AUDIT_LINE_SIZE = 4096 /* A line has three names of about 320 bytes, a cause, and a few short fields. */
};

/* The strings are printable, and borrowed only for the call. */
struct decision {
    struct instant time;
    const char *cluster;
    token_id id;
    enum reason reason;
    const char *caller;
    const char *peer;
    bool observed;
    bool held;

    /* The rest is for the join gate alone, whose id may be zero. */
    bool from_gate;
    bool dry_run;
    const char *node;  /* or NULL */
    const char *cause; /* or NULL */
};

/* "admit" or "deny". */
const char *gate_answer_name(enum reason reason);

/* Returns the line in space, with its newline. It is empty if it would not fit, or if memory has run out. */
struct span audit_line_write(const struct decision *decision, const char *replica,
                             char space[AUDIT_LINE_SIZE]);
