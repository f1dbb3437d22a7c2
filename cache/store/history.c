#include "cache/store/history.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <uthash.h>
#include <utlist.h>

/* A certificate that has not called for this long has probably been replaced. */
#define CALLER_FORGOTTEN_AFTER (10 * MINUTE)

/* An outcome is the reason of a review, or one of these. */
enum {
    OUTCOME_DELETED = REASON_COUNT,
    OUTCOME_LAST_GATED,
    OUTCOME_GATED,                                  /* plus the reason */
    OUTCOME_DRY_RUN = OUTCOME_GATED + REASON_COUNT, /* plus the reason */
};

/* The hash table's key is these eight bytes, and the node's name where there is one. */
struct history_key {
    token_id id;
    uint32_t outcome;
    char node[HISTORY_NODE_SIZE];
};
#define NO_NODE SPAN("")

struct history_entry {
    token_id id;
    char *node; /* of a gate decision; owned, or NULL */
    enum history_kind kind;
    uint64_t sequence; /* orders entries even where the clock was set back */
    struct instant updated;
    uint64_t count;
    enum reason reason;
    struct instant expires; /* of a deleted token */
    struct record *record;  /* of a deleted token; held, or NULL */
    struct history_entry *prev;
    struct history_entry *next;
    UT_hash_handle hh;
    char key[];
};

void history_init(struct history *history, struct instant now)
{
    *history = (struct history){.lock = PTHREAD_MUTEX_INITIALIZER, .totals.since = now};
}

void history_destroy(struct history *history)
{
    HASH_CLEAR(hh, history->entries);
    for (size_t kind = 0; kind < HISTORY_KIND_COUNT; kind++) {
        struct history_entry *entry = history->kinds[kind].oldest;
        while (entry) {
            struct history_entry *next = entry->next;
            record_release(entry->record);
            free(entry->node);
            free(entry);
            entry = next;
        }
    }
    pthread_mutex_destroy(&history->lock);
}

/* Records that events up to this time may be missing. */
static void mark_incomplete_until(struct history *history, struct instant until)
{
    if (history->totals.since.micros < until.micros)
        history->totals.since = until;
}

static struct span history_key_write(struct history_key *key, token_id id, uint32_t outcome, struct span node)
{
    *key = (struct history_key){.id = id, .outcome = outcome};
    size_t size = MIN(node.size, sizeof key->node);
    if (size > 0)
        memcpy(key->node, node.data, size);
    return (struct span){(const char *)key, offsetof(struct history_key, node) + size};
}

static struct history_entry *find_history_key(const struct history *history, struct span key)
{
    struct history_entry *entry;
    HASH_FIND(hh, history->entries, key.data, key.size, entry);
    return entry;
}

static struct history_entry *find_history_entry(const struct history *history, token_id id, uint32_t outcome)
{
    struct history_key key;
    return find_history_key(history, history_key_write(&key, id, outcome, NO_NODE));
}

static struct history_entry *add_history_entry(struct history *history, token_id id, struct span key)
{
    struct history_entry *entry = calloc(1, sizeof *entry + key.size);
    if (!entry)
        return NULL;
    entry->id = id;
    memcpy(entry->key, key.data, key.size);
    HASH_ADD_KEYPTR(hh, history->entries, entry->key, key.size, entry);
    if (!entry->hh.tbl) {
        free(entry);
        return NULL;
    }
    return entry;
}

static void unlist_history_entry(struct history *history, struct history_entry *entry)
{
    struct history_list *list = &history->kinds[entry->kind];
    DL_DELETE(list->oldest, entry);
    list->length--;
}

static void drop_deleted_record(struct history *history, struct history_entry *entry)
{
    if (!entry->record)
        return;
    history->record_bytes -= record_size(entry->record);
    record_release(entry->record);
    entry->record = NULL;
}

static void drop_node_name(struct history *history, struct history_entry *entry)
{
    if (!entry->node)
        return;
    history->node_bytes -= strlen(entry->node) + 1;
    free(entry->node);
    entry->node = NULL;
}

static void forget_history_entry(struct history *history, struct history_entry *entry)
{
    drop_deleted_record(history, entry);
    drop_node_name(history, entry);
    mark_incomplete_until(history, entry->updated);
    unlist_history_entry(history, entry);
    HASH_DELETE(hh, history->entries, entry);
    free(entry);
}

/* Returns the entry for the ID, outcome and node, which becomes the newest of its kind. NULL if memory has
 * run out.
 */
static struct history_entry *upsert_history_entry(struct history *history, enum history_kind kind,
                                                  token_id id, uint32_t outcome, struct span node,
                                                  struct instant now)
{
    struct history_key room;
    struct span key = history_key_write(&room, id, outcome, node);
    struct history_entry *entry = find_history_key(history, key);
    if (entry)
        unlist_history_entry(history, entry);
    else
        entry = add_history_entry(history, id, key);
    if (!entry) {
        mark_incomplete_until(history, now);
        return NULL;
    }
    struct history_list *list = &history->kinds[kind];
    if (list->length == HISTORY_MOST_OF_A_KIND)
        forget_history_entry(history, list->oldest);
    entry->kind = kind;
    entry->sequence = ++history->updates;
    entry->updated = now;
    entry->count++;
    DL_APPEND(list->oldest, entry);
    list->length++;
    return entry;
}

static bool reviewed_id_is_known(const struct history *history, const struct history_review *review)
{
    if (review->stored)
        return true;
    if (find_history_entry(history, review->id, OUTCOME_DELETED))
        return true;
    return find_history_entry(history, review->id, REASON_OK) != NULL;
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
    struct history_entry *entry =
        upsert_history_entry(history, kind, review->id, review->reason, NO_NODE, now);
    if (entry)
        entry->reason = review->reason;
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
            mark_incomplete_until(history, now);
            return;
        }
    }
    /* A token has one last decision, whichever node it was for. */
    struct span key_node = admission->node;
    if (kind == HISTORY_LAST_GATED)
        key_node = NO_NODE;
    struct history_entry *entry = upsert_history_entry(history, kind, admission->id, outcome, key_node, now);
    if (!entry) {
        free(node);
        return;
    }
    drop_node_name(history, entry);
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
    drop_deleted_record(history, entry);
    size_t size = record_size(secret);
    if (size > HISTORY_LARGEST_RECORD)
        return;
    for (struct history_entry *old = history->kinds[HISTORY_DELETED].oldest; old; old = old->next) {
        if (history->record_bytes + size <= HISTORY_RECORD_BYTES)
            break;
        drop_deleted_record(history, old);
    }
    entry->record = record_hold(secret);
    history->record_bytes += size;
}

static void remember_deletion(struct history *history, struct record *secret, struct instant now)
{
    const struct secret *facts = &secret->facts;
    struct history_entry *entry =
        upsert_history_entry(history, HISTORY_DELETED, facts->id, OUTCOME_DELETED, NO_NODE, now);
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
        mark_incomplete_until(history, now);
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
        const struct history_entry *refused = find_history_entry(history, id, reason);
        if (!refused || refused->sequence < last_refusal)
            continue;
        last_refusal = refused->sequence;
        token_history.refused = refused->updated;
        token_history.refusal = reason;
    }
    const struct history_entry *granted = find_history_entry(history, id, REASON_OK);
    if (granted)
        token_history.granted = granted->updated;
    const struct history_entry *deleted = find_history_entry(history, id, OUTCOME_DELETED);
    if (deleted && !deletion_is_too_old(deleted, now)) {
        token_history.deleted = deleted->updated;
        token_history.expires = deleted->expires;
    }
    const struct history_entry *gated = find_history_entry(history, id, OUTCOME_LAST_GATED);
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
    const struct history_entry *deleted = find_history_entry(history, id, OUTCOME_DELETED);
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
    size_t most = HASH_COUNT(history->entries) + 1;
    *out = (struct activity){.items = malloc(most * sizeof *out->items + history->node_bytes)};
    if (!out->items)
        return false;
    char *names = (char *)(out->items + most);
    for (const struct history_entry *entry = history->entries; entry; entry = entry->hh.next) {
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
        mark_incomplete_until(history, deleted->updated);
    }
    struct instant since = history->totals.since;
    pthread_mutex_unlock(&history->lock);
    return since;
}
