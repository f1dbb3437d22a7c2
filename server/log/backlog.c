#include "server/log/backlog.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct backlog_line {
    struct backlog_owner *owner;
    struct backlog_line *prev; /* among all lines */
    struct backlog_line *next;
    struct backlog_line *older; /* among its owner's; the oldest points to the newest */
    struct backlog_line *newer;
    size_t length;
    char text[];
};

struct backlog_owner {
    struct backlog_line *lines; /* oldest first */
    size_t size;
    char name[];
};

static size_t backlog_owner_overhead(const struct backlog_owner *owner)
{
    return name_table_overhead() + sizeof *owner + strlen(owner->name) + 1;
}

/* NULL if memory has run out. */
static struct backlog_owner *backlog_find_or_add_owner(struct backlog *backlog, const char *name)
{
    struct backlog_owner *owner = name_table_find(&backlog->owners, span_of(name));
    if (owner)
        return owner;
    owner = name_table_add(&backlog->owners, span_of(name), offsetof(struct backlog_owner, name));
    if (!owner)
        return NULL;
    backlog->size += backlog_owner_overhead(owner);
    return owner;
}

/* Frees the line, and its owner too if that has no other. */
static void backlog_remove_line(struct backlog *backlog, struct backlog_line *line)
{
    struct backlog_owner *owner = line->owner;
    DL_DELETE(backlog->lines, line);
    DL_DELETE2(owner->lines, line, older, newer);
    owner->size -= sizeof *line + line->length;
    backlog->size -= sizeof *line + line->length;
    free(line);
    if (owner->lines)
        return;
    if (backlog->turn == owner)
        backlog->turn = name_table_next(owner);
    backlog->size -= backlog_owner_overhead(owner);
    name_table_remove(&backlog->owners, owner);
}

void backlog_count_loss(struct backlog *backlog, const char *owner)
{
    backlog->dropped++;
    (void)name_counts_add(&backlog->losses, owner);
}

static void backlog_drop_line(struct backlog *backlog, struct backlog_line *line)
{
    backlog_count_loss(backlog, line->owner->name);
    backlog_remove_line(backlog, line);
}

static struct backlog_owner *backlog_largest_owner(const struct backlog *backlog)
{
    struct backlog_owner *largest = name_table_first(&backlog->owners);
    for (struct backlog_owner *owner = largest; owner; owner = name_table_next(owner)) {
        if (owner->size > largest->size)
            largest = owner;
        /* No other can be larger, so a single flood needs no long search. */
        if (largest->size > backlog->size / 2)
            break;
    }
    return largest;
}

void backlog_add(struct backlog *backlog, const char *owner, struct span line)
{
    struct backlog_line *added = malloc(sizeof *added + line.size);
    if (!added)
        goto no_memory;
    added->owner = backlog_find_or_add_owner(backlog, owner);
    if (!added->owner)
        goto no_memory;
    added->length = line.size;
    memcpy(added->text, line.data, line.size);
    DL_APPEND(backlog->lines, added);
    DL_APPEND2(added->owner->lines, added, older, newer);
    added->owner->size += sizeof *added + line.size;
    backlog->size += sizeof *added + line.size;

    while (backlog->size > backlog->capacity)
        backlog_drop_line(backlog, backlog_largest_owner(backlog)->lines->older);
    return;

no_memory:
    free(added);
    backlog_count_loss(backlog, owner);
}

static struct backlog_line *backlog_next_line(const struct backlog *backlog)
{
    if (backlog->size <= backlog->capacity / 4)
        return backlog->lines;
    const struct backlog_owner *owner = backlog->turn;
    if (!owner)
        owner = name_table_first(&backlog->owners);
    return owner->lines;
}

struct span backlog_peek(const struct backlog *backlog)
{
    const struct backlog_line *line = backlog_next_line(backlog);
    if (!line)
        return (struct span){0};
    return (struct span){line->text, line->length};
}

void backlog_pop(struct backlog *backlog)
{
    struct backlog_line *line = backlog_next_line(backlog);
    backlog->turn = name_table_next(line->owner);
    backlog_remove_line(backlog, line);
}

void backlog_drop_all(struct backlog *backlog)
{
    while (backlog->lines)
        backlog_drop_line(backlog, backlog->lines);
}
