/* A connection's last audit line. The next usually differs only in its time and token ID, which have fixed
 * lengths and need no escaping. Writing those over the old ones saves a sixth of a review's CPU.
 * Every line is first written by audit_line_write. One thread at a time may use a struct last_line. */
#pragma once

#include "server/log/audit_line.h"

/* This starts zeroed. A line that does not fit is not kept. */
struct last_line {
    char cluster[128];
    char caller[160];
    char peer[64];
    enum reason reason;
    bool observed;
    bool held;

    size_t size; /* zero where no line is kept */
    size_t time_at;
    size_t id_at;
    char text[640];
};

/* line is what audit_line_write made of the decision. */
void last_line_keep(struct last_line *last, const struct decision *decision, struct span line);

/* Returns what audit_line_write would make of the decision, borrowed until the next call. It is empty if more
 * than the time and token ID differ. */
struct span last_line_reuse(struct last_line *last, const struct decision *decision);
