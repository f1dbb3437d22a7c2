#include "cache/store/history_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* The hash table's key is these eight bytes, and the node's name where there is one. */
struct history_key {
    token_id id;
    uint32_t outcome;
    char node[HISTORY_NODE_SIZE];
};

void history_init(struct history *history, struct instant now)
{
    *history = (struct history){.lock = PTHREAD_MUTEX_INITIALIZER, .totals.since = now};
}

void history_destroy(struct history *history)
{
    for (struct history_entry *entry = name_table_first(&history->entries); entry;
         entry = name_table_next(entry)) {
        record_release(entry->record);
        free(entry->node);
    }
    name_table_clear(&history->entries);
    pthread_mutex_destroy(&history->lock);
}

void history_mark_incomplete(struct history *history, struct instant until)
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

struct history_entry *history_find(const struct history *history, token_id id, uint32_t outcome)
{
    struct history_key key;
    return name_table_find(&history->entries, history_key_write(&key, id, outcome, NO_NODE));
}

static struct history_entry *add_history_entry(struct history *history, token_id id, struct span key)
{
    struct history_entry *entry = name_table_add(&history->entries, key, offsetof(struct history_entry, key));
    if (entry)
        entry->id = id;
    return entry;
}

/* Only in these kinds can one token make entries without end, by asking for one name after another. */
static bool kind_has_node_in_key(enum history_kind kind)
{
    return kind >= HISTORY_ADMITTED && kind != HISTORY_LAST_GATED;
}

static void list_history_entry(struct history *history, struct history_entry *entry)
{
    struct history_list *list = &history->kinds[entry->kind];
    if (kind_has_node_in_key(entry->kind)) {
        for (struct history_entry *older = list->oldest; older; older = older->next) {
            if (older->id == entry->id)
                older->newer_of_token++;
        }
    }
    entry->newer_of_token = 0;
    DL_APPEND(list->oldest, entry);
    list->length++;
}

static void unlist_history_entry(struct history *history, struct history_entry *entry)
{
    struct history_list *list = &history->kinds[entry->kind];
    if (kind_has_node_in_key(entry->kind)) {
        for (struct history_entry *older = list->oldest; older != entry; older = older->next) {
            if (older->id == entry->id)
                older->newer_of_token--;
        }
    }
    DL_DELETE(list->oldest, entry);
    list->length--;
}

/* The token with the most gate decisions loses its oldest, so that it can't erase the trace of another. */
static struct history_entry *history_entry_to_forget(const struct history *history, enum history_kind kind)
{
    struct history_entry *chosen = history->kinds[kind].oldest;
    if (!kind_has_node_in_key(kind))
        return chosen;
    for (struct history_entry *entry = chosen; entry; entry = entry->next) {
        if (entry->newer_of_token > chosen->newer_of_token)
            chosen = entry;
    }
    return chosen;
}

void history_drop_record(struct history *history, struct history_entry *entry)
{
    if (!entry->record)
        return;
    history->record_bytes -= record_size(entry->record);
    record_release(entry->record);
    entry->record = NULL;
}

void history_drop_node_name(struct history *history, struct history_entry *entry)
{
    if (!entry->node)
        return;
    history->node_bytes -= strlen(entry->node) + 1;
    free(entry->node);
    entry->node = NULL;
}

static void forget_history_entry(struct history *history, struct history_entry *entry)
{
    history_drop_record(history, entry);
    history_drop_node_name(history, entry);
    history_mark_incomplete(history, entry->updated);
    unlist_history_entry(history, entry);
    name_table_remove(&history->entries, entry);
}

struct history_entry *history_upsert(struct history *history, enum history_kind kind, token_id id,
                                     uint32_t outcome, struct span node, struct instant now)
{
    struct history_key room;
    struct span key = history_key_write(&room, id, outcome, node);
    struct history_entry *entry = name_table_find(&history->entries, key);
    if (entry)
        unlist_history_entry(history, entry);
    else
        entry = add_history_entry(history, id, key);
    if (!entry) {
        history_mark_incomplete(history, now);
        return NULL;
    }
    if (history->kinds[kind].length == HISTORY_MOST_OF_A_KIND)
        forget_history_entry(history, history_entry_to_forget(history, kind));
    entry->kind = kind;
    entry->sequence = ++history->updates;
    entry->updated = now;
    entry->count++;
    list_history_entry(history, entry);
    return entry;
}
