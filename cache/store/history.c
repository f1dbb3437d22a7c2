#include "cache/store/history.h"

#include "cache/store/history_table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A certificate that has not called for this long has probably been replaced. */
#define CALLER_FORGOTTEN_AFTER (10 * MINUTE)

/* An outcome is the reason of a review, or one of these. */
enum {
    OUTCOME_DELETED = REASON_COUNT,
    OUTCOME_LAST_GATED,
    OUTCOME_GATED,                                  /* plus the reason */
    OUTCOME_DRY_RUN = OUTCOME_GATED + REASON_COUNT, /* plus the reason */
};

static bool reviewed_id_is_known(const struct history *history, const struct history_review *review)
{
    if (review->stored)
        return true;
    if (history_find(history, review->id, OUTCOME_DELETED))
        return true;
    return history_find(history, review->id, REASON_OK) != NULL;
}

static enum history_kind history_kind_of(const struct history *history, const struct history_review *review)
{
    if (review->reason == REASON_OK)
        return HISTORY_GRANTED;
    if (review->reason == REASON_NOT_BOOTSTRAP_TOKEN)
        return HISTORY_MALFORMED;
    if (review->reason == REASON_WRONG_SECRET)
        return HISTORY_WRONG_SECRET;
    /* Reasons are in the order of their rules, so a later one means that the secret matched. */
    if (review->reason > REASON_WRONG_SECRET)
        return HISTORY_REFUSED;
    if (reviewed_id_is_known(history, review))
        return HISTORY_UNCHECKED;
    return HISTORY_UNKNOWN_ID;
}

/* Of the certificates in use, keeps the one that expires first. */
static void note_caller_expiry(struct history *history, struct instant expires, struct instant now)
{
    if (expires.micros <= history->totals.caller_expires.micros ||
        now.micros - history->caller_seen.micros > CALLER_FORGOTTEN_AFTER) {
        history->totals.caller_expires = expires;
        history->caller_seen = now;
    }
}

static void remember_review(struct history *history, const struct history_review *review, struct instant now)
{
    if (review->id == 0 || review->is_probe)
        return;
    /* Text that only looks like an ID may be the start of another authenticator's secret. */
    if (review->reason == REASON_NOT_BOOTSTRAP_TOKEN && !reviewed_id_is_known(history, review))
        return;
    enum history_kind kind = history_kind_of(history, review);
    struct history_entry *entry = history_upsert(history, kind, review->id, review->reason, NO_NODE, now);
    if (!entry)
        return;
    entry->reason = review->reason;
    entry->shape_fault = review->shape_fault;
}

void history_reviewed(struct history *history, const struct history_review *review, struct instant now)
{
    bool from_cluster = review->caller_expires.micros != 0;
    pthread_mutex_lock(&history->lock);
    history->totals.reviews[review->reason]++;
    if (from_cluster)
        note_caller_expiry(history, review->caller_expires, now);
    if (!review->is_probe) {
        history->totals.last_review = now;
        if (from_cluster)
            history->totals.last_call = now;
    }
    remember_review(history, review, now);
    pthread_mutex_unlock(&history->lock);
}

static enum history_kind history_kind_of_admission(const struct history_admission *admission)
{
    if (admission->dry_run)
        return HISTORY_DRY_RUN;
    if (admission->reason == REASON_OK)
        return HISTORY_ADMITTED;
    if (admission->reason == REASON_NODE_TAKEN)
        return HISTORY_NODE_TAKEN;
    return HISTORY_DENIED;
}

static void remember_gate_decision(struct history *history, enum history_kind kind, uint32_t outcome,
                                   const struct history_admission *admission, struct instant now)
{
    char *node = NULL;
    if (admission->node.size > 0) {
        node = span_copy(admission->node);
        if (!node) {
            history_mark_incomplete(history, now);
            return;
        }
    }
    /* A token has one last decision, whichever node it was for. */
    struct span key_node = admission->node;
    if (kind == HISTORY_LAST_GATED)
        key_node = NO_NODE;
    struct history_entry *entry = history_upsert(history, kind, admission->id, outcome, key_node, now);
    if (!entry) {
        free(node);
        return;
    }
    history_drop_node_name(history, entry);
    entry->reason = admission->reason;
    entry->node = node;
    if (node)
        history->node_bytes += strlen(node) + 1;
}

static void remember_admission(struct history *history, const struct history_admission *admission,
                               struct instant now)
{
    if (admission->id == 0 || admission->is_probe)
        return;
    enum history_kind kind = history_kind_of_admission(admission);
    if (admission->dry_run) {
        remember_gate_decision(history, kind, OUTCOME_DRY_RUN + admission->reason, admission, now);
        return;
    }
    remember_gate_decision(history, kind, OUTCOME_GATED + admission->reason, admission, now);
    remember_gate_decision(history, HISTORY_LAST_GATED, OUTCOME_LAST_GATED, admission, now);
}

void history_admitted(struct history *history, const struct history_admission *admission, struct instant now)
{
    pthread_mutex_lock(&history->lock);
    if (admission->judged)
        history->totals.admissions[admission->dry_run][admission->reason]++;
    if (admission->caller_expires.micros != 0) {
        note_caller_expiry(history, admission->caller_expires, now);
        if (!admission->is_probe)
            history->totals.last_admission = now;
    }
    remember_admission(history, admission, now);
    pthread_mutex_unlock(&history->lock);
}

/* The oldest deletions give up their records to make room. */
static void keep_deleted_record(struct history *history, struct history_entry *entry, struct record *secret)
{
    history_drop_record(history, entry);
    size_t size = record_size(secret);
    if (size > HISTORY_LARGEST_RECORD)
        return;
    for (struct history_entry *old = history->kinds[HISTORY_DELETED].oldest; old; old = old->next) {
        if (history->record_bytes + size <= HISTORY_RECORD_BYTES)
            break;
        history_drop_record(history, old);
    }
    entry->record = record_hold(secret);
    history->record_bytes += size;
}

static void remember_deletion(struct history *history, struct record *secret, struct instant now)
{
    const struct secret *facts = &secret->facts;
    struct history_entry *entry =
        history_upsert(history, HISTORY_DELETED, facts->id, OUTCOME_DELETED, NO_NODE, now);
    if (!entry)
        return;
    /* An ID that is used again keeps only its latest deletion, and counts the like ones before it. */
    enum reason reason = secret_judge(facts, &facts->digest, now);
    if (reason != entry->reason)
        entry->count = 1;
    entry->reason = reason;
    entry->expires = facts->expires;
    keep_deleted_record(history, entry, secret);
}

void history_deleted(struct history *history, struct record *secret, struct instant now)
{
    pthread_mutex_lock(&history->lock);
    const struct history_list *list = &history->kinds[HISTORY_DELETED];
    if (list->length == HISTORY_MOST_OF_A_KIND && list->oldest->updated.micros == now.micros) {
        /* One relist has filled the list, and its further deletions are no newer than those. */
        history_mark_incomplete(history, now);
    } else {
        remember_deletion(history, secret, now);
    }
    pthread_mutex_unlock(&history->lock);
}

static bool deletion_is_too_old(const struct history_entry *deleted, struct instant now)
{
    return now.micros - deleted->updated.micros > HISTORY_DELETED_FOR;
}

struct token_history history_of_token(struct history *history, token_id id, struct instant now)
{
    pthread_mutex_lock(&history->lock);
    struct token_history token_history = {0};
    uint64_t last_refusal = 0;
    for (enum reason reason = 0; reason < REASON_OK; reason++) {
        const struct history_entry *refused = history_find(history, id, reason);
        if (!refused || refused->sequence < last_refusal)
            continue;
        last_refusal = refused->sequence;
        token_history.refused = refused->updated;
        token_history.refusal = reason;
    }
    const struct history_entry *granted = history_find(history, id, REASON_OK);
    if (granted)
        token_history.granted = granted->updated;
    const struct history_entry *deleted = history_find(history, id, OUTCOME_DELETED);
    if (deleted && !deletion_is_too_old(deleted, now)) {
        token_history.deleted = deleted->updated;
        token_history.expires = deleted->expires;
    }
    const struct history_entry *gated = history_find(history, id, OUTCOME_LAST_GATED);
    if (gated) {
        token_history.gated = gated->updated;
        token_history.gate_reason = gated->reason;
        if (gated->node)
            (void)snprintf(token_history.gate_node, sizeof token_history.gate_node, "%s", gated->node);
    }
    pthread_mutex_unlock(&history->lock);
    return token_history;
}

struct record *history_deleted_record(struct history *history, token_id id, struct instant now)
{
    struct record *record = NULL;
    pthread_mutex_lock(&history->lock);
    const struct history_entry *deleted = history_find(history, id, OUTCOME_DELETED);
    if (deleted && deleted->record && !deletion_is_too_old(deleted, now))
        record = record_hold(deleted->record);
    pthread_mutex_unlock(&history->lock);
    return record;
}

static int compare_newest_first(const void *a, const void *b)
{
    uint64_t first = ((const struct activity_item *)a)->sequence;
    uint64_t second = ((const struct activity_item *)b)->sequence;
    return (first < second) - (first > second);
}

/* The node names follow the items, in the same allocation. */
static bool copy_activity(const struct history *history, struct instant now, struct activity *out)
{
    size_t most = name_table_count(&history->entries) + 1;
    *out = (struct activity){.items = malloc(most * sizeof *out->items + history->node_bytes)};
    if (!out->items)
        return false;
    char *names = (char *)(out->items + most);
    for (const struct history_entry *entry = name_table_first(&history->entries); entry;
         entry = name_table_next(entry)) {
        bool is_deletion = entry->kind == HISTORY_DELETED;
        if (is_deletion && deletion_is_too_old(entry, now))
            continue;
        if (entry->kind == HISTORY_LAST_GATED)
            continue;
        struct activity_item *item = &out->items[out->count++];
        *item = (struct activity_item){.id = entry->id,
                                       .is_deletion = is_deletion,
                                       .is_gate_decision = entry->kind >= HISTORY_ADMITTED,
                                       .dry_run = entry->kind == HISTORY_DRY_RUN,
                                       .reason = entry->reason,
                                       .shape_fault = entry->shape_fault,
                                       .time = entry->updated,
                                       .count = entry->count,
                                       .sequence = entry->sequence};
        if (entry->node) {
            item->node = names;
            names = stpcpy(names, entry->node) + 1;
        }
    }
    return true;
}

/* Reviews wait for the lock, so only the copying is done under it. */
bool history_activity(struct history *history, struct instant now, struct activity *out)
{
    pthread_mutex_lock(&history->lock);
    bool copied = copy_activity(history, now, out);
    pthread_mutex_unlock(&history->lock);
    if (!copied)
        return false;
    qsort(out->items, out->count, sizeof *out->items, compare_newest_first);
    return true;
}

struct history_totals history_totals(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    struct history_totals totals = history->totals;
    pthread_mutex_unlock(&history->lock);
    return totals;
}

struct instant history_whole_since(struct history *history, struct instant now)
{
    pthread_mutex_lock(&history->lock);
    const struct history_entry *oldest = history->kinds[HISTORY_DELETED].oldest;
    for (const struct history_entry *deleted = oldest; deleted; deleted = deleted->next) {
        if (!deletion_is_too_old(deleted, now))
            break;
        history_mark_incomplete(history, deleted->updated);
    }
    struct instant since = history->totals.since;
    pthread_mutex_unlock(&history->lock);
    return since;
}
