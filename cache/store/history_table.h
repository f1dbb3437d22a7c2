/* The bounded table that holds a history's entries. It is for history.c alone, which holds the lock. */
#pragma once

#include "cache/store/history_state.h"

#define NO_NODE SPAN("")

struct history_entry {
    token_id id;
    char *node; /* of a gate decision; owned, or NULL */
    enum history_kind kind;
    uint64_t sequence;     /* orders entries even where the clock was set back */
    size_t newer_of_token; /* how many newer entries of its kind have its ID; zero outside the gate's kinds */
    struct instant updated;
    uint64_t count;
    enum reason reason;
    const char *shape_fault; /* of a malformed attempt; static */
    struct instant expires;  /* of a deleted token */
    struct record *record;   /* of a deleted token; held, or NULL */
    struct history_entry *prev;
    struct history_entry *next;
    char key[];
};

/* The entry for an ID and an outcome that has no node in its key, or NULL. */
struct history_entry *history_find(const struct history *history, token_id id, uint32_t outcome);

/* Returns the entry for the ID, outcome and node, which is counted and becomes the newest of its kind.
 * Another may be forgotten to make room. NULL if memory has run out. */
struct history_entry *history_upsert(struct history *history, enum history_kind kind, token_id id,
                                     uint32_t outcome, struct span node, struct instant now);

/* Records that events up to this time may be missing. */
void history_mark_incomplete(struct history *history, struct instant until);

void history_drop_record(struct history *history, struct history_entry *entry);
void history_drop_node_name(struct history *history, struct history_entry *entry);
