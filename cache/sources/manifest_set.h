/* The manifests at a --tokens path, one file or a folder of them. Each file settles and is parsed by itself,
 * so one that is changing or unreadable holds up no other. It blocks on the disk; one thread at a time. */
#pragma once

#include "cache/files/file_set.h"
#include "cache/files/settling.h"
#include "cache/name_table.h"
#include "cache/store/token_batch.h"

/* Set the first two fields, which are borrowed, and zero the rest. */
struct manifest_set {
    const char *path;
    struct cluster *cluster;
    /* When the files were last seen to be as recorded here. The owner advances it after a poll that finds no
     * change. */
    int64_t checked_at;
    struct name_table files;
    bool must_merge; /* the files' records differ from the last list that was handed out */
    struct retry retry;
    bool merge_failed;
    struct problem merge_fault;
};

/* Times are monotonic. */
struct manifest_update {
    struct token_batch *list; /* all the tokens, sealed, for the caller to free; NULL if they are as before */
    int64_t complete_at;      /* with that list, every change made before this time is in; or zero */
    bool settling;            /* a change has been seen, and is not in the list yet */
    int64_t next_update;      /* when to update again even if no file changes; or INT64_MAX */
    bool failed;              /* an unreadable file keeps its last good tokens in the list */
    struct problem fault;
};

/* Looks at every file, records it in polled, and parses those that have changed and then been still. */
void manifest_set_update(struct manifest_set *set, struct file_set *polled, struct manifest_update *update);
void manifest_set_free(struct manifest_set *set);
